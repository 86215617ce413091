"""The graphs to time: read from files, or generated from a seed."""

import warnings
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

import edgefold as ef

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


@dataclass(frozen=True, eq=False)
class EdgeList:
    """A graph's edges. Row i of any edge data belongs to edge i."""

    num_nodes: int
    src: Ids
    dst: Ids

    @classmethod
    def from_pairs(cls, src: Ids, dst: Ids, num_nodes: int) -> Self:
        """Sorts by destination and source, and merges repeats, as CSR requires."""
        keys = np.sort(dst * num_nodes + src)
        keys = keys[np.diff(keys, prepend=-1) != 0]
        return cls(num_nodes, keys % num_nodes, keys // num_nodes)

    @classmethod
    def undirected(cls, u: Ids, v: Ids, num_nodes: int) -> Self:
        """Makes an edge in each direction for each pair."""
        return cls.from_pairs(np.concatenate([u, v]), np.concatenate([v, u]), num_nodes)

    @property
    def num_edges(self) -> int:
        return len(self.src)

    @cached_property
    def order(self) -> Ids | None:
        """The edges' ids by destination, then source; None if they are sorted already."""
        keys = self.dst * self.num_nodes + self.src
        return None if (keys[:-1] <= keys[1:]).all() else np.argsort(keys)

    @cached_property
    def in_degrees(self) -> Ids:
        return np.bincount(self.dst, minlength=self.num_nodes)

    @cached_property
    def out_degrees(self) -> Ids:
        return np.bincount(self.src, minlength=self.num_nodes)

    def take(self, ids: Ids | None) -> "EdgeList":
        if ids is None:
            return self
        return EdgeList(self.num_nodes, self.src[ids], self.dst[ids])

    def shuffled(self) -> "EdgeList":
        return self.take(np.random.default_rng(0).permutation(self.num_edges))

    def scale_model(self, count: int) -> "EdgeList":
        """Returns the first `count` sorted edges, so destinations keep their degrees."""
        if self.num_edges <= count:
            return self
        src, dst = self.src[:count], self.dst[:count]
        # Source ids wrap around the smaller graph, which can repeat an edge. Repeats
        # do not harm a timing, but must be merged before results are checked.
        num_nodes = max(int(dst[-1]) + 1, self.num_nodes * count // self.num_edges)
        folded = EdgeList(num_nodes, src % num_nodes, dst)
        return folded.take(folded.order)

    def describe(self) -> dict[str, int]:
        return {
            "num_nodes": self.num_nodes,
            "num_edges": self.num_edges,
            "max_in_degree": int(self.in_degrees.max()),
            "max_out_degree": int(self.out_degrees.max()),
        }


def is_available(name: str, data: Path | None) -> bool:
    return name in _POWER_LAW_SIZES or bool(data and (data / _FILES[name]).exists())


def load_graph(name: str, data: Path | None) -> EdgeList:
    if name in _POWER_LAW_SIZES:
        return _named_power_law_graph(*_POWER_LAW_SIZES[name])
    if data is None:
        raise GraphUnavailableError(
            f"needs {_FILES[name]} in the folder given by --data or $EDGEFOLD_DATA"
        )
    return read_file(data / _FILES[name], undirected=True)


@cache
def _named_power_law_graph(num_nodes: int, num_edges: int) -> EdgeList:
    """Generating one takes seconds, and the GPU check asks for each many times."""
    return power_law_graph(num_nodes, num_edges)


def _read_renumbering(path: Path, *, undirected: bool) -> ef.Graph:
    """Keeps the file's own numbering, and so its locality, unless that is no numbering."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", ".*pass return_ids=True")
            return ef.read_graph(path, undirected=undirected)
    except (ValueError, UserWarning) as error:
        if "pass return_ids=True" not in str(error):
            raise
    return ef.read_graph(path, undirected=undirected, return_ids=True)[0]


def read_file(path: Path, undirected: bool, renumber: bool = False) -> EdgeList:
    """Repeated edges are merged, and a rectangular matrix is padded to a square.

    With `renumber`, ids may be names or sparse numbers.
    """
    if not path.exists():
        raise GraphUnavailableError(f"{path} does not exist")
    try:
        # A pipe cannot be read twice.
        read = _read_renumbering if renumber and path.is_file() else ef.read_graph
        graph = read(path, undirected=undirected)
    except OSError as error:
        raise GraphUnavailableError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, ImportError) as error:
        raise GraphUnavailableError(f"cannot read {error}") from error
    num_nodes = max(graph.num_src, graph.num_dst)
    if not (graph.num_edges > 0 and max(num_nodes, 2 * graph.num_edges) < 2**31):
        raise GraphUnavailableError(
            f"{path} has {num_nodes} nodes and {graph.num_edges} edges; the peers need "
            "at least one edge, and indices that fit in int32"
        )
    src, dst = graph.edges()
    return EdgeList.from_pairs(src, dst, num_nodes)


def power_law_graph(num_nodes: int, num_edges: int) -> EdgeList:
    """A Chung-Lu graph whose in- and out-degrees follow power laws of exponent 2.5.

    Source and destination ids are shuffled separately, so the graph has no locality.
    """
    if num_edges > num_nodes**2 // 4:
        raise ValueError(f"{num_edges} edges are too many for {num_nodes} nodes")
    rng = np.random.default_rng(0)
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
