"""The fenced snippets of the README and the manual."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def languages():
    return {kind for page in PAGES for kind, _ in _FENCE.findall(page.read_text())}


def snippets(language):
    """By names such as "api.md-2", numbered within the page and the language."""
    return {
        f"{page.name}-{number}": source
        for page in PAGES
        for number, source in enumerate(
            text for kind, text in _FENCE.findall(page.read_text()) if kind == language
        )
    }


def promised_output(source):
    return re.findall(r"^print\(.*\)  # (.*)$", source, re.MULTILINE)
