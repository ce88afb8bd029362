"""What changed between two states, for people."""

import re
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from ledger import registry

# Matching is quadratic, so past this many changed words the old and the new text are shown whole.
MATCHED_WORDS = 4000


class Change(NamedTuple):
    label: str
    old: Any
    new: Any
    # Set where both are text.
    diff: SafeString | None


def label_of(aggregate_type: str, name: str) -> str:
    model = registry.model_of(aggregate_type)
    labels = {field.attname: str(field.verbose_name) for field in model._meta.concrete_fields} if model else {}
    label = labels.get(name, name.replace("_", " "))
    return label[:1].upper() + label[1:]


def changes(aggregate_type: str, old: dict[str, Any], new: dict[str, Any]) -> list[Change]:
    """With no old state, the fields that are set."""
    return [
        change(label_of(aggregate_type, name), old.get(name), value)
        for name, value in new.items()
        if (old.get(name) != value if old else value not in (None, False, "", [], {}))
    ]


def change(label: str, old: Any, new: Any) -> Change:
    return Change(label, old, new, text_diff(old, new) if isinstance(old, str) and isinstance(new, str) else None)


def text_diff(old: str, new: str) -> SafeString:
    """The new text as HTML, with removed words in <del> and added ones in <ins>."""
    before, after = (re.findall(r"\w+|\s+|\W", text) for text in (old, new))
    start = _shared_start(before, after)
    end = _shared_start(before[start:][::-1], after[start:][::-1])
    removed, added = before[start : len(before) - end], after[start : len(after) - end]
    steps: Any = [("replace", 0, len(removed), 0, len(added))]
    if max(len(removed), len(added)) <= MATCHED_WORDS:
        steps = _in_phrases(SequenceMatcher(None, removed, added).get_opcodes(), added)
    parts = [("span", before[:start])]
    for step, old_start, old_end, new_start, new_end in steps:
        old_words, new_words = removed[old_start:old_end], added[new_start:new_end]
        parts += [("span", new_words)] if step == "equal" else [("del", old_words), ("ins", new_words)]
    parts.append(("span", before[len(before) - end :]))
    return format_html_join("", "<{0}>{1}</{0}>", ((tag, "".join(words)) for tag, words in parts if words))


def _in_phrases(steps: Any, added: list[str]) -> list[Any]:
    """Join changes that only a space divides, so that a rewritten phrase reads as one."""
    joined: list[Any] = []
    for step, old_start, old_end, new_start, new_end in steps:
        changed = step != "equal" or added[new_start:new_end] == [" "]
        if changed and joined and joined[-1][0] != "equal":
            joined[-1] = ("replace", joined[-1][1], old_end, joined[-1][3], new_end)
        else:
            joined.append((step, old_start, old_end, new_start, new_end))
    return joined


def _shared_start(one: list[str], other: list[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (ours, theirs) in pairs if ours != theirs), min(len(one), len(other)))
