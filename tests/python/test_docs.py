"""Each Python example in the documentation prints what its comments say."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = {
    f"{page.name}-{number}": source
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, source in enumerate(
        re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    )
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, capsys):
    promised = re.findall(r"^print\(.*\)  # (.*)$", EXAMPLES[name], re.MULTILINE)
    exec(EXAMPLES[name], {"__name__": "example"})  # noqa: S102
    assert promised
    assert capsys.readouterr().out.splitlines() == promised


def test_the_readme_opens_with_a_short_example():
    assert len(EXAMPLES["README.md-0"].splitlines()) <= 10
