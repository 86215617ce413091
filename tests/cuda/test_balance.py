"""The walk over rows keeps most of a block's slots at work on power-law graphs."""

import subprocess

import pytest

from edgefold_bench._graphs import load_graph


@pytest.fixture(scope="module")
def share_at_work(build):
    program = build("count_slots")

    def share_at_work(graph, width, order="ordered"):
        degrees = " ".join(map(str, load_graph(graph, None).in_degrees))
        command = [program, str(width), order]
        return float(subprocess.check_output(command, input=degrees, text=True))

    return share_at_work


@pytest.mark.parametrize("width", [16, 128])
@pytest.mark.parametrize("graph", ["powerlaw-sparse", "powerlaw-dense"])
def test_most_slots_are_at_work(share_at_work, graph, width):
    assert 0.7 <= share_at_work(graph, width) <= 1


def test_it_is_the_order_of_the_rows_that_does_it(share_at_work):
    assert 0 < share_at_work("powerlaw-sparse", 16, "unordered") < 0.2
