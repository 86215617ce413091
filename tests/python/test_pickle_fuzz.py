"""A damaged pickle gives an UnpicklingError, or else just what it says."""

import pickle
import warnings

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import edgefold as ef
import strategies
from support import assert_equal

COUNTS = st.integers(-2, 40) | st.sampled_from([2**56 + 1, 2**63, -(2**63), 2**80])
WORDS = [
    "<i4",
    "<i8",
    ">i4",
    "<f4",
    "O",
    "int16",
    "float32",
    "bfloat16",
    "bool",
    "cpu",
    "cuda:99",
]
ANYTHING = st.recursive(
    st.none()
    | st.booleans()
    | COUNTS
    | st.floats()
    | st.binary(max_size=24)
    | st.text(max_size=4)
    | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.lists(inner, max_size=3).map(tuple),
    max_leaves=4,
)


class Reduced:
    def __init__(self, *value):
        self.value = value

    def __reduce__(self):
        return self.value


def load(*reduced):
    """The object, or None if it is refused."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "loaded on the cpu")
        try:
            return pickle.loads(pickle.dumps(Reduced(*reduced)))
        except pickle.UnpicklingError as error:
            assert "is damaged: " in str(error) or "format version" in str(error)
            return None


def damaged(value):
    if not isinstance(value, bytes) or not value:
        return ANYTHING
    places = st.integers(0, len(value) - 1)
    return ANYTHING | st.builds(
        lambda at, noise, gap: value[:at] + noise + value[at + gap :],
        places,
        st.binary(max_size=1),
        st.integers(0, 4),
    )


@given(strategies.edge_lists(large=False), st.data())
def test_graphs(edges, data):
    state = edges.graph.__getstate__() | {"device": "cpu"}
    for key in data.draw(st.sets(st.sampled_from([*state]), min_size=1, max_size=2)):
        state[key] = data.draw(damaged(state[key]), label=key)
        if data.draw(st.integers(0, 9)) == 9:
            del state[key]
    graph = load(object.__new__, (ef.Graph,), state)
    if graph is not None:
        src, dst = (np.frombuffer(state[end], state["dtype"]) for end in ("src", "dst"))
        assert_equal(graph.edges(), [src, dst])
        out = ef.copy_reduce("sum", graph, "src", np.arange(float(graph.num_src)))
        assert_equal(out, np.bincount(dst, src, graph.num_dst))


@given(ANYTHING.filter(lambda state: state is not None))
def test_a_state_that_is_no_dict(state):
    assert load(object.__new__, (ef.Graph,), state) is None


@given(st.lists(st.integers(0, 3), max_size=3), st.data())
def test_arrays(shape, data):
    loader, fields = ef.asarray(np.ones(shape, np.int16)).__reduce_ex__(4)
    fields = [*fields, "cpu"]
    for i in data.draw(st.sets(st.integers(0, 4), min_size=1, max_size=2)):
        fields[i] = data.draw(damaged(fields[i]), label=str(i))
    array = load(loader, tuple(fields))
    if array is not None:
        assert (array.shape, str(array.dtype)) == (tuple(fields[1]), fields[2])
        assert np.asarray(array).tobytes() == fields[3]
