"""The same values, laid out in memory in other ways."""

import numpy as np


def _within(x, shape, index):
    view = np.full(shape, np.nan, x.dtype)[index]
    view[...] = x
    return view


def every_other_row(x):
    return _within(x, (2 * len(x), *x.shape[1:]), np.s_[::2])


def padded_rows(x):
    return _within(x, (len(x), x.shape[1] + 3, *x.shape[2:]), np.s_[:, 1:-2])


def every_other_column(x):
    return _within(x, (*x.shape[:-1], 2 * x.shape[-1]), np.s_[..., 1::2])


def padded_heads(x):
    return _within(x, (*x.shape[:-1], x.shape[-1] + 1), np.s_[..., 1:])


def offset_by_an_element(x):
    return _within(x.ravel(), x.size + 1, np.s_[1:]).reshape(x.shape)


def transposed(x):
    return np.asfortranarray(x)


def swapped_feature_axes(x):
    return x.swapaxes(1, -1).copy().swapaxes(1, -1)


def flipped_rows(x):
    return x[::-1].copy()[::-1]


def flipped_columns(x):
    return x[..., ::-1].copy()[..., ::-1]


def byte_swapped(x):
    return x.astype(x.dtype.newbyteorder())


def misaligned(x):
    return np.frombuffer(bytearray(b"\0" + x.tobytes()), x.dtype, offset=1).reshape(
        x.shape
    )


def field_of_a_record(x):
    """Its row stride is no multiple of its item size."""
    records = np.zeros(len(x), [("value", x.dtype, x.shape[1:]), ("tag", "u1")])
    records["value"] = x
    return records["value"]


# Those that a tensor can have too.
STRIDED = (
    every_other_row,
    padded_rows,
    every_other_column,
    padded_heads,
    offset_by_an_element,
    transposed,
    swapped_feature_axes,
)
ALL = (
    *STRIDED,
    flipped_rows,
    flipped_columns,
    byte_swapped,
    misaligned,
    field_of_a_record,
)
