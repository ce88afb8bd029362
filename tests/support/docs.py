import re

from tests.support.processes import ROOT


def write_examples(page, folder):
    """Save each code block of a docs page that has a `title` as a file of that name."""
    text = (ROOT / "docs" / page).read_text()
    for name, code in re.findall(r'^```python title="(.+?)"\n(.*?)^```', text, re.DOTALL | re.MULTILINE):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(code)
