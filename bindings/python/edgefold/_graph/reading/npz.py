"""The sparse matrices of `scipy.sparse.save_npz`: the entry [u, v] is the edge u -> v."""

import zipfile
from typing import Any, BinaryIO

import numpy as np

from .listing import Listing, Request, TooLargeError

# What a damaged archive, or one that something else wrote, makes these libraries raise.
_DAMAGE = (
    *(zipfile.BadZipFile, ValueError, TypeError, LookupError, AttributeError),
    *(OverflowError, RuntimeError, OSError),
)


def read(file: BinaryIO, request: Request) -> Listing:
    try:
        entries = _load(file, request)
    except TooLargeError:
        raise
    except _DAMAGE as error:
        raise ValueError(f"cannot read it as SciPy's .npz: {error}") from None
    counts = request.limits or entries.shape
    ends = entries.row.astype(np.int64), entries.col.astype(np.int64)
    for ids, count, end in zip(ends, counts, ("source", "destination"), strict=True):
        if ids.max(initial=-1) >= count:
            raise ValueError(
                f"the id {ids.max()} is out of range; there are {count} {end} nodes"
            )
    rows, columns = entries.shape
    declared = range(rows), range(columns)
    return Listing(*ends, counts, bipartite=rows != columns, declared=declared)


def _load(file: BinaryIO, request: Request) -> Any:
    with zipfile.ZipFile(file) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
    if not {"format.npy", "shape.npy", "data.npy"} <= sizes.keys():
        raise ValueError(
            "expected an archive written by scipy.sparse.save_npz, but this holds "
            f"{', '.join(list(sizes)[:8])}"
        )
    if sum(sizes.values()) > request.memory:
        raise TooLargeError(
            f"it unpacks to {sum(sizes.values()) // 10**6:,} MB, but "
            f"{request.memory // 10**6:,} MB of memory is available"
        )
    try:
        from scipy.sparse import load_npz
    except ImportError as error:
        raise ImportError(
            "reading .npz needs SciPy; try `pip install scipy`"
        ) from error

    file.seek(0)
    matrix = load_npz(file)
    if len(matrix.shape) != 2:
        raise ValueError(f"expected 2 axes, but its shape is {matrix.shape}")
    if hasattr(matrix, "indptr"):
        # SciPy's conversions trust the indices, and its own check skips an empty matrix.
        if (np.diff(matrix.indptr) < 0).any():
            raise ValueError("its indptr decreases")
        matrix.check_format(full_check=True)
    request.check_fits(max(request.limits or matrix.shape), int(matrix.nnz))
    return matrix.tocoo()
