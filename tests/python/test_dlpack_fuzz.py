"""Any DLTensor is read as NumPy would read it, or refused; and it is deleted once."""

import ctypes
import gc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgefold as ef
from dlpack_producer import Legacy, Producer, Versioned
from support import assert_equal

CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
TYPES = ["float16", "float32", "float64", "int8", "uint16", "int64", "complex64"]


def int64s(values):
    return (ctypes.c_int64 * len(values))(*values)


@st.composite
def sound_tensors(draw, least_size=0):
    """A producer, and NumPy's view of the same bytes, in a block with none to spare."""
    dtype = np.dtype(draw(st.sampled_from(TYPES)))
    shape = draw(
        st.lists(st.integers(least_size, 4), min_size=bool(least_size), max_size=4)
    )
    strides = [draw(st.integers(-9, 9)) for _ in shape]
    reaches = [max(n - 1, 0) * stride for n, stride in zip(shape, strides)]
    below, span = -sum(min(r, 0) for r in reaches), sum(map(abs, reaches)) + 1
    lead = draw(st.integers(0, 9))  # Which may misalign it.
    values = (np.arange(span) % 4).astype(dtype)
    block = np.frombuffer(b"\0" * lead + values.tobytes(), np.uint8).copy()
    offset = lead + below * dtype.itemsize
    view = np.ndarray(
        shape, dtype, block, offset, [s * dtype.itemsize for s in strides]
    )

    producer = Producer(draw(st.sampled_from([Legacy, Versioned])))
    producer.values, tensor = block, producer.managed.tensor
    tensor.byte_offset = draw(st.sampled_from([0, offset]))
    tensor.data = block.ctypes.data + offset - tensor.byte_offset
    tensor.code, tensor.bits = CODES[dtype.kind], 8 * dtype.itemsize
    # The stride of an axis of size 1 means nothing.
    junk = st.integers(-(2**63), 2**63 - 1)
    strides = [draw(junk) if n == 1 else s for n, s in zip(shape, strides)]
    tensor.ndim, tensor.shape, tensor.strides = (
        len(shape),
        int64s(shape),
        int64s(strides),
    )
    return producer, view


def loops(count):
    return ef.Graph.from_edges(range(count), range(count), count)


@given(sound_tensors())
def test_a_sound_tensor_is_read_as_numpy_reads_it(drawn):
    producer, view = drawn
    array = ef.asarray(producer)
    assert (array.shape, array.dtype) == (view.shape, view.dtype)
    np.testing.assert_array_equal(np.from_dlpack(array + 0), view)
    if view.dtype.kind == "f" and view.ndim:
        assert_equal(ef.copy_reduce("max", loops(len(view)), "src", array), view)
    if view.dtype.kind in "iu" and view.ndim == 1:
        assert_equal(ef.Graph.from_edges(array, array, 4).edges(), [view, view])
    assert producer.deletions == 0
    del array
    assert producer.deletions == 1


HUGE = st.integers(2**58, 2**63 - 1)
FAULTS = {
    "data": st.none(),
    "device_type": st.integers(-(2**31), 2**31 - 1).filter(
        lambda n: n not in (1, 3, 11)
    ),
    "ndim": st.integers(-(2**31), -1) | st.integers(65, 2**31 - 1),
    "code": st.integers(7, 255) | st.just(3),
    "bits": st.integers(0, 255).filter(lambda n: n not in (8, 16, 32, 64, 128)),
    "lanes": st.integers(0, 2**16 - 1).filter(lambda n: n != 1),
    "byte_offset": st.integers(2**58, 2**64 - 1),
    "shape": st.integers(-(2**63), -1) | HUGE,
    "strides": HUGE | HUGE.map(lambda n: -n - 1),
}


@given(
    sound_tensors(least_size=2),
    st.sets(st.sampled_from([*FAULTS]), min_size=1, max_size=2),
    st.data(),
)
def test_a_damaged_tensor_is_refused(drawn, fields, data):
    producer, view = drawn
    tensor = producer.managed.tensor
    for field in sorted(fields):
        value = data.draw(FAULTS[field], label=field)
        if field in ("shape", "strides"):
            getattr(tensor, field)[data.draw(st.integers(0, view.ndim - 1))] = value
        else:
            setattr(tensor, field, value)
    graph = loops(len(view))
    with pytest.raises((ValueError, TypeError, MemoryError), match=r"\w+ \w+"):
        if view.dtype.kind == "f":
            ef.copy_reduce("sum", graph, "src", ef.asarray(producer))
        else:
            np.asarray(ef.asarray(producer))
    if producer.deletions == 0:
        gc.collect()  # A traceback may hold it.
    assert producer.deletions == 1


@given(st.integers(0, 2**32 - 1).filter(lambda major: major != 1))
def test_another_major_version_is_refused(major):
    producer = Producer(Versioned)
    producer.managed.major = major
    with pytest.raises(ValueError, match=f"version {major}"):
        ef.asarray(producer)
    assert producer.deletions == 1
