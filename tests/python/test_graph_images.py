"""A program holds a graph as an array, from which the graph is found again."""

import numpy as np
import pytest

import edgefold as ef

NODES = 300


def edges():
    rng = np.random.default_rng(0)
    return rng.integers(NODES - 1, size=(2, 5000))


def from_image(image, like):
    return ef.Graph._from_image(np.array(image), like._sizes)


def test_equal_graphs_have_equal_images():
    src, dst = edges()
    mask = src % 3 > 0
    for first, second in [
        ({"src": src}, {"src": src.astype(np.uint16).tolist()}),
        ({"src": src, "mask": mask}, {"src": np.where(mask, src, -9), "mask": mask}),
        ({"src": src}, {"src": src, "mask": src >= 0}),
    ]:
        a, b = (
            ef.Graph.from_edges(dst=dst, num_nodes=NODES, **x) for x in (first, second)
        )
        assert a._image.tobytes() == b._image.tobytes()


def test_graphs_that_differ_in_one_word_are_told_apart():
    """The directory hashes only a sample of each image, so most of these collide."""
    src, dst = edges()
    lasts = [np.flatnonzero(dst == v)[src[dst == v].argmax()] for v in range(40)]
    sources = [np.where(np.arange(len(src)) == e, NODES - 1, src) for e in lasts]
    graphs = [ef.Graph.from_edges(ids, dst, NODES) for ids in sources]
    for graph, ids in zip(graphs, sources):
        np.testing.assert_array_equal(from_image(graph._image, graph).edges()[0], ids)


# The word to change in the image of the graph below, and its new value.
DAMAGE = {
    "magic": (0, 0),
    "version": (2, 0),
    "count": (4, 4),
    "claims to be sorted": (12, 1),
    "offset": (18, 9),
    "source": (24, 3),
    "order of a row": (26, 2),
    "zeros after the ids": (28, 1),
    "repeated edge id": (60, 0),
}


@pytest.mark.parametrize(("word", "value"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_image_is_refused(word, value):
    graph = ef.Graph.from_edges([0, 1, 2, 2], [2, 2, 0, 1], 3)
    image = graph._image.copy()
    image[word] = value
    with pytest.raises(ValueError, match="has been changed"):
        from_image(image, graph).edges()


def test_an_image_from_a_later_release():
    graph = ef.Graph.from_edges([0], [0], 1)
    image = graph._image.copy()
    image[2] = 2
    with pytest.raises(ValueError, match="later release.*format 2"):
        from_image(image, graph).edges()
