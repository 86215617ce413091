"""edgefold as a contender, and what its peers have in common."""

import importlib
import importlib.metadata
import importlib.util
import os
from collections.abc import Callable
from functools import partial
from typing import Protocol

import edgefold as ef

from .._contender import Call
from .._graphs import EdgeList
from .problem import Attend, Problem

# Each peer's name, which is also that of its module here, and its package.
PACKAGES = {"dgl": "dgl", "pyg": "torch_geometric"}


class Peer(Protocol):
    """One graph, prepared for a peer."""

    def forms(self, problem: Problem) -> dict[str, Call]:
        """The ways to solve `problem`, by name."""

    def floats_per_edge(self, problem: Problem) -> float:
        """An upper estimate of what any form holds at its peak."""


MakePeer = Callable[[EdgeList], Peer]


class Edgefold:
    """One graph, prepared for edgefold."""

    def __init__(self, edges: EdgeList) -> None:
        self._graph = ef.Graph.from_edges(edges.src, edges.dst, edges.num_nodes)

    def call(self, problem: Problem) -> Call:
        attend: Attend = getattr(ef, f"{problem.kind}_attention")
        return problem.call(partial(attend, self._graph))


def find_peers() -> tuple[dict[str, MakePeer], dict[str, str]]:
    """The peers that can run, and why the others cannot."""
    os.environ.setdefault("DGLBACKEND", "pytorch")  # or DGL writes a file of settings
    peers, missing = {}, {}
    for name, package in PACKAGES.items():
        if importlib.util.find_spec(package) is None:
            missing[name] = f"{package} is not installed"
            continue
        try:
            peers[name] = importlib.import_module(f"{__package__}.{name}_peer").Peer
        except (ImportError, OSError) as error:  # as when built for another PyTorch
            missing[name] = f"{package} cannot be imported: {error}"
    return peers, missing


def peer_versions() -> dict[str, str | None]:
    """With PyG's optional extensions, which it uses whenever they are installed."""

    def version(package: str) -> str | None:
        try:
            return importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            return None

    return {p: version(p) for p in (*PACKAGES.values(), "pyg_lib", "torch_scatter")}
