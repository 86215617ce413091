"""A damaged results file is reported, or else read; it never ends in a traceback."""

import json
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from edgefold_bench._cli import main

FOLDER = Path(__file__).parents[1] / "compatibility/format_1"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=2,
)


def places(node):
    """Each container, with each of its keys."""
    keys = (
        node
        if isinstance(node, dict)
        else range(len(node))
        if isinstance(node, list)
        else ()
    )
    for key in keys:
        yield node, key
        yield from places(node[key])


@given(st.sampled_from(["kernels.json", "attention.json"]), st.data())
def test_one_damaged_field(tmp_path, name, data):
    report = json.loads((FOLDER / name).read_text())
    choices = [*places(report)]
    container, key = choices[data.draw(st.integers(0, len(choices) - 1))]
    container[key] = data.draw(VALUES, label=str(key))
    if data.draw(st.integers(0, 3)) == 3:
        del container[key]
    path = tmp_path / name
    path.write_text(json.dumps(report))
    outputs = ["--csv", tmp_path / "cells.csv", "--plot", tmp_path / "plot.svg"]
    for arguments in (["report", path, *outputs], ["compare", FOLDER / name, path]):
        try:
            assert main([*map(str, arguments)]) in (0, 1)
        except SystemExit as refusal:
            assert refusal.code == 2
