"""Sampled blocks, as format version 1 first stored them. They are never rewritten."""

import pickle
from pathlib import Path

import pytest

import edgefold as ef

FOLDER = Path(__file__).with_name("block_format_1")


@pytest.mark.parametrize("protocol", [2, 5])
def test_blocks(protocol):
    (block,) = pickle.loads((FOLDER / f"blocks_{protocol}.pickle").read_bytes())
    assert isinstance(block, ef.SampledBlock)
    assert [ids.tolist() for ids in block.graph.edges()] == [[1, 2, 2], [0, 0, 1]]
    assert [memoryview(ids).tolist() for ids in block[1:]] == [
        [3, 1, 0],
        [3, 1],
        [1, 0, 2],
    ]
