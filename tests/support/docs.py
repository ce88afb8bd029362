import re

from tests.support.processes import ROOT


def _blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf'^```(?:{language}) title="(.+?)"\n(.*?)^```', text, re.DOTALL | re.MULTILINE)


def write_examples(page, folder):
    """Save each code block of a docs page that has a `title` as a file of that name."""
    for name, code in _blocks(page, "python|html"):
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_text(code)


def apply_changes(page, folder):
    """Apply the page's `diff` blocks to the files that they name."""
    for name, diff in _blocks(page, "diff"):
        code = (folder / name).read_text()
        for hunk in diff.split("@@\n"):
            old, new = ("".join(line[1:] for line in hunk.splitlines(True) if line[0] != sign) for sign in "+-")
            assert code.count(old) == 1, old
            code = code.replace(old, new)
        (folder / name).write_text(code)
