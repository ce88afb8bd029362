"""What search and mentions need to know about writing systems."""

# The letters of scripts that put no space after a word, as a set for `regex.VERSION1`. Korean joins its particles on.
UNSPACED = (
    r"[[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\uff70\p{Bopomofo}\p{Hangul}\p{Yi}\p{Line_Break=Complex_Context}]"
    r"&&[\p{L}\p{Nl}]]"
)
