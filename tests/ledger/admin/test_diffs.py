import html
import re
import sys
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger.admin.diffs import text_diff

TEXTS = st.lists(st.sampled_from(["a", "b", "the", " ", " ", ",", "\n", "<i>", "&"]), max_size=40).map("".join)


def without(tag, diff):
    return html.unescape(re.sub(r"</?\w+>", "", re.sub(f"<{tag}>.*?</{tag}>", "", diff, flags=re.DOTALL)))


@given(TEXTS, TEXTS)
def test_diff_holds_both_texts_exactly(old, new):
    diff = text_diff(old, new)
    assert (without("ins", diff), without("del", diff)) == (old, new)


def test_rewritten_phrase_reads_as_one_and_the_rest_stays():
    assert text_diff("Buy my cheap pills now, or else now", "Buy my lovely seeds now, or later now") == (
        "<span>Buy my </span><del>cheap pills</del><ins>lovely seeds</ins><span> now, or </span>"
        "<del>else</del><ins>later</ins><span> now</span>"
    )


def steps(old, new):
    """How many lines of Python the diff runs, which no load on the machine changes."""
    counted = 0

    def trace(*event):
        nonlocal counted
        counted += 1
        assert counted < 20_000_000
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        text_diff(old, new)
    finally:
        sys.settrace(before)
    return counted


@pytest.mark.parametrize(
    "pair",
    [
        lambda words: (" ".join(words), ",".join(words)),
        lambda words: (" ".join(words), " ".join(reversed(words))),
        lambda words: ("a b " * len(words), "b a, " * len(words)),
        lambda words: (" ".join(f"{a} {b}" for a, b in pairwise(words)), ",".join(words)),
    ],
    ids=["other separators", "reversed", "few words", "each word twice"],
)
def test_work_grows_about_as_the_text_does(pair):
    short, long = (steps(*pair(list(map(str, range(size))))) for size in (250, 2000))
    assert long < 12 * short
