"""Graphs from files."""

import gzip
import io
import os
import warnings
import zlib
from contextlib import ExitStack
from typing import Any, Literal, overload

import numpy as np

from ..graph import Graph, node_counts
from . import edge_list, matrix_market, npz
from .lines import Lines
from .listing import Listing, Request, TooLargeError
from .names import number_nodes

_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"


@overload
def read_graph(
    path: str | os.PathLike[str],
    *,
    undirected: bool = False,
    num_nodes: int | tuple[int, int] | None = None,
    return_ids: Literal[False] = False,
) -> Graph: ...
@overload
def read_graph(
    path: str | os.PathLike[str],
    *,
    undirected: bool = False,
    num_nodes: int | tuple[int, int] | None = None,
    return_ids: Literal[True],
) -> tuple[Graph, Any]: ...
def read_graph(
    path: str | os.PathLike[str],
    *,
    undirected: bool = False,
    num_nodes: int | tuple[int, int] | None = None,
    return_ids: bool = False,
) -> Graph | tuple[Graph, Any]:
    """Reads an edge list, Matrix Market or SciPy's .npz, gzipped or not.

    Edge `i` is the `i`-th in the file. What is malformed or ambiguous, or too large for
    the available memory, is a ValueError that gives the line and the cause. A file that
    may mean something else, such as a dense matrix, is read with a warning.

    Args:
        path: The file. Its contents decide the format.
        undirected: Whether to append the reverse of each edge that is not a self-loop.
            A file that is declared symmetric gets that anyway.
        num_nodes: A count, or `(num_src, num_dst)`. By default the file's own count,
            or else the largest id + 1.
        return_ids: Whether ids may be names or sparse numbers. Nodes are then numbered
            in order of first appearance, and the result is `(graph, ids)`, where
            `ids[i]` is what the file calls node `i`. For a bipartite graph, `ids` is a
            pair of such arrays, for the sources and the destinations.
    """
    name = os.fsdecode(path)
    for argument, flag in {"undirected": undirected, "return_ids": return_ids}.items():
        if not isinstance(flag, bool | np.bool_):
            raise TypeError(f"{argument} must be True or False, but is {flag!r}")
    counts = None if num_nodes is None else node_counts(num_nodes)
    if counts and min(counts) < 0:
        raise ValueError(f"num_nodes must not be negative, but is {num_nodes}")
    is_pair = isinstance(num_nodes, tuple | list) or getattr(num_nodes, "ndim", 0) > 0
    request = Request(counts, bool(undirected), bool(return_ids), is_pair)
    try:
        listing = _read(name, request)
        for doubt in request.doubts:
            warnings.warn(f"{name}: {doubt}", stacklevel=2)
        if not return_ids:
            return _build(listing, request.undirected)
        listing, ids = number_nodes(listing, request)
        return _build(listing, request.undirected), ids
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{name}: it is cut short or damaged: {error}") from None
    except MemoryError as error:
        raise TooLargeError(f"{name}: {error}") from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _read(name: str, request: Request) -> Listing:
    with ExitStack() as stack:
        file: Any = stack.enter_context(open(name, "rb"))
        if file.peek(2).startswith(_GZIP):
            file = stack.enter_context(io.BufferedReader(gzip.GzipFile(fileobj=file)))
        if file.peek(4).startswith(_ZIP):
            return npz.read(file, request)
        lines = stack.enter_context(Lines(file))
        named_mtx = name.lower().endswith((".mtx", ".mtx.gz"))
        if named_mtx or matrix_market.has_banner(lines):
            return matrix_market.read(lines, request)
        return edge_list.read(lines, request)


def _build(listing: Listing, undirected: bool) -> Graph:
    src, dst = listing.src, listing.dst
    if undirected or listing.symmetric:
        num_src, num_dst = listing.counts
        if num_src != num_dst:
            raise ValueError(
                "an undirected graph must have as many sources as destinations, but "
                f"this has {num_src} and {num_dst}"
            )
        mirrored = src != dst
        src, dst = np.append(src, dst[mirrored]), np.append(dst, src[mirrored])
    return Graph.from_edges(src, dst, listing.counts)
