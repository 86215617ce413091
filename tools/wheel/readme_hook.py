"""Hatchling hook that makes README.md fit to be shown on a package index."""

import re
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface

# An index has none of the repository's files, so these links would lead nowhere.
_RELATIVE_LINK = re.compile(r"\[([^\[\]]+)\]\((?!https?:)[\w./#-]+\)")
_FOOTER = "\nThe manual is in the `docs` folder of the source distribution.\n"


class ReadmeHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        text = Path(self.root, "README.md").read_text(encoding="utf-8")
        metadata["readme"] = {
            "content-type": "text/markdown",
            "text": _RELATIVE_LINK.sub(r"\1", text) + _FOOTER,
        }
