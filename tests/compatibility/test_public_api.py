"""A program written against one release works in every later one."""

import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import public_api

ROOT = Path(__file__).parents[2]


def test_python_names_and_flags_are_those_of_the_snapshot():
    """After adding to them, run public_api.py. A line may grow, but never go or change."""
    assert public_api.lines() == public_api.SNAPSHOT.read_text().splitlines()


def test_public_targets_and_headers_are_those_of_the_manual():
    documented, target = {}, None
    for first, second in re.findall(
        r"^\|([^|]*)\|([^|]*)\|", (ROOT / "docs/cpp.md").read_text(), re.MULTILINE
    ):
        target = next(iter(re.findall(r"`(//.*?)`", first)), target)
        if target:
            documented.setdefault(target, set()).update(
                re.findall(r"`(.*?\.h)`", second)
            )

    query = [
        "bazel",
        "query",
        "--output=xml",
        "attr(visibility,//visibility:public,//...)",
    ]
    rules = ElementTree.fromstring(subprocess.check_output(query, cwd=ROOT))
    actual = {
        re.sub(r"/(\w+):\1$", r"/\1", rule.get("name")): {
            label.get("value").removeprefix("//").replace(":", "/")
            for label in rule.findall("list[@name='hdrs']/label")
        }
        for rule in rules.iter("rule")
    }
    assert actual == documented
