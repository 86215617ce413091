"""cuSPARSE as a peer for attention."""

from collections.abc import Iterable

from .._peers import cusparse as ops_peer
from .._peers.csr_products import Way
from .._problem import Problem
from . import csr_products


class Peer(ops_peer.Peer):
    def ways(self, problem: Problem) -> Iterable[Way]:
        return csr_products.ways(problem, ops_peer.KERNELS)
