"""The suite's graphs, read from a data folder or generated from a seed."""

import gzip
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]

# pubmed: Yang, Cohen and Salakhutdinov 2016, after Sen et al. 2008.
# github, squirrel: Rozemberczki, Allen and Sarkar 2021.
_FILES = {
    "pubmed": "graphs/pubmed.mtx.gz",
    "github": "graphs/github.csv.gz",
    "squirrel": "graphs/squirrel.csv.gz",
}
_POWER_LAW_SIZES = {
    "powerlaw-sparse": (170_000, 1_200_000),
    "powerlaw-dense": (50_000, 5_000_000),
    "powerlaw-small": (4_000, 40_000),
}


class GraphUnavailableError(Exception):
    """A graph's file is absent or unreadable."""


@dataclass(frozen=True)
class EdgeList:
    """Distinct edges sorted by destination, then source, as PyTorch's CSR requires."""

    num_nodes: int
    src: Ids
    dst: Ids

    @classmethod
    def from_pairs(cls, src: Ids, dst: Ids, num_nodes: int) -> Self:
        """Sorts the edges, and keeps one of each that is repeated."""
        keys = np.sort(dst * num_nodes + src)
        keys = keys[np.diff(keys, prepend=-1) != 0]
        return cls(num_nodes, keys % num_nodes, keys // num_nodes)

    @classmethod
    def undirected(cls, u: Ids, v: Ids, num_nodes: int) -> Self:
        """Both directions of each pair."""
        return cls.from_pairs(np.concatenate([u, v]), np.concatenate([v, u]), num_nodes)

    @property
    def num_edges(self) -> int:
        return len(self.src)


def load_graph(name: str, data: Path | None) -> EdgeList:
    if name in _POWER_LAW_SIZES:
        return power_law_graph(*_POWER_LAW_SIZES[name])
    if data is None:
        raise GraphUnavailableError(
            f"needs {_FILES[name]} in the folder given by --data or $EDGEFOLD_DATA"
        )
    path = data / _FILES[name]
    if not path.is_file():
        raise GraphUnavailableError(f"{path} does not exist")
    try:
        return _read_undirected(path)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise GraphUnavailableError(f"cannot read {path}: {error}") from error


def power_law_graph(num_nodes: int, num_edges: int, seed: int = 0) -> EdgeList:
    """A Chung-Lu graph whose in- and out-degrees follow power laws of exponent 2.5.

    The ids are shuffled, and apart for each end, so that they give away no locality.
    """
    if num_edges > num_nodes**2 // 4:
        raise ValueError(f"{num_edges} edges are too many for {num_nodes} nodes")
    rng = np.random.default_rng(seed)
    src_ids, dst_ids = rng.permutation(num_nodes), rng.permutation(num_nodes)

    def draw(ids: Ids, count: int) -> Ids:
        # The cube of a uniform number has density rank ** (-2 / 3). Starting at rank 2
        # keeps the largest hub from touching nearly every node.
        root = rng.uniform(np.cbrt(2), np.cbrt(num_nodes + 2), count)
        return ids[np.clip((root**3).astype(np.int64) - 2, 0, num_nodes - 1)]

    edges = EdgeList(num_nodes, np.empty(0, np.int64), np.empty(0, np.int64))
    while edges.num_edges < num_edges:
        # A tenth extra makes up for repeats, usually in one round.
        count = num_edges - edges.num_edges + num_edges // 10
        edges = EdgeList.from_pairs(
            np.concatenate([edges.src, draw(src_ids, count)]),
            np.concatenate([edges.dst, draw(dst_ids, count)]),
            num_nodes,
        )
    extra = rng.choice(edges.num_edges, edges.num_edges - num_edges, replace=False)
    return EdgeList(num_nodes, np.delete(edges.src, extra), np.delete(edges.dst, extra))


def _read_undirected(path: Path) -> EdgeList:
    """Reads a Matrix Market pattern, or a CSV edge list with a header."""
    with gzip.open(path, "rt") as file:
        lines = [line for line in file if line.strip() and not line.startswith("%")]
    if len(lines) < 2:
        raise ValueError("it has no edges")
    header, *rows = lines
    if path.name.endswith(".mtx.gz"):
        pairs = np.loadtxt(rows, np.int64, usecols=(0, 1), ndmin=2) - 1
        num_nodes = int(header.split()[0])
    else:
        pairs = np.loadtxt(rows, np.int64, delimiter=",", usecols=(0, 1), ndmin=2)
        num_nodes = int(pairs.max()) + 1
    if pairs.min() < 0 or pairs.max() >= num_nodes:
        raise ValueError("a node id is out of range")
    return EdgeList.undirected(pairs[:, 0], pairs[:, 1], num_nodes)
