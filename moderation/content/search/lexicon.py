"""The lexemes that words are indexed and looked up under."""

from collections import defaultdict
from collections.abc import Iterable

from ledger import db
from ledger.runtime.conf import options
from moderation.content.search import text
from moderation.content.search.text import Words

SQL = db.queries(__file__, "lexicon")


class Lexicon:
    """Knows the words of the texts that it was made from. Its lexemes are quoted, for a tsvector or a tsquery."""

    def __init__(self, texts: Iterable[Words]) -> None:
        folded = {word: text.folded(word) for word in set().union(*(each.words for each in texts))}
        self._plain = {word: text.unaccented(form) for word, form in folded.items()}
        stems = _stems({*folded.values(), *self._plain.values()})
        # A stop word has none.
        self.lexemes: dict[str, set[str]] = {}
        for word, form in folded.items():
            # A stemmer needs the accents, and people type without them, so both spellings are stemmed.
            found = stems[form] and stems[form] + stems[self._plain[word]]
            self.lexemes[word] = {_quoted(plain) for stem in found if (plain := text.unaccented(stem))}

    def pairs(self, written: Words) -> dict[int, str]:
        """Each pair's lexeme, by the place of its first word."""
        words, plain = written.words, self._plain
        return {
            place: _quoted(pair)
            for place, joint in written.joints.items()
            if (pair := plain[words[place]] + joint + plain[words[place + 1]])
        }

    def vector(self, written: Words) -> str:
        positions = defaultdict(list)
        for position, word in enumerate(written.words, 1):
            for lexeme in self.lexemes[word]:
                positions[lexeme].append(str(position))
        for place, lexeme in self.pairs(written).items():
            positions[lexeme].append(str(place + 1))
        return " ".join([f"{lexeme}:{','.join(each)}" for lexeme, each in positions.items()])


def _stems(words: set[str]) -> dict[str, list[str]]:
    stems = {word: [word] for word in words}
    # As in PostgreSQL's own configurations, a word with a digit is not stemmed.
    asked = [word for word in words if word.isalpha() or not any(map(str.isdigit, word))]
    for word, found in db.rows(SQL["stems"], {"config": options.search_language, "words": asked}) if asked else ():
        stems[word] = found.split()
    return stems


def _quoted(lexeme: str) -> str:
    return "'" + lexeme.replace("\\", "\\\\").replace("'", "''") + "'"
