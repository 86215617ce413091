"""Graphs for the tests, each beside the plain edge list that it was built from."""

import functools

import numpy as np

import edgefold as ef

# Rows longer than this are reduced in pieces.
SPLIT = 2048


class Edges:
    def __init__(self, src, dst, num_src, num_dst, graph=None):
        self.src = np.array(src, dtype=np.int64)
        self.dst = np.array(dst, dtype=np.int64)
        self.num_src, self.num_dst = num_src, num_dst
        if graph is None:
            graph = ef.Graph.from_edges(self.src, self.dst, (num_src, num_dst))
        self.graph = graph

    def ids(self, target):
        if target == "edge":
            return np.arange(len(self.src))
        return {"src": self.src, "dst": self.dst}[target]

    def count(self, target):
        return {"src": self.num_src, "dst": self.num_dst, "edge": len(self.src)}[target]

    def reversed(self):
        graph = self.graph.reverse()
        return Edges(self.dst, self.src, self.num_dst, self.num_src, graph)

    def sorted(self):
        graph, perm = self.graph.sort_edges()
        return Edges(self.src[perm], self.dst[perm], self.num_src, self.num_dst, graph)


@functools.cache
def small():
    """9 sources, 7 destinations and 17 edges in no order, some of them parallel.

    Sources 3 and 8 and destinations 0, 3 and 6 have no edges.
    """
    src = [5, 0, 7, 2, 5, 1, 6, 0, 4, 2, 7, 5, 1, 0, 6, 2, 4]
    dst = [1, 4, 1, 1, 1, 5, 4, 1, 2, 4, 5, 4, 1, 4, 1, 5, 4]
    return Edges(src, dst, 9, 7)


def star(degree):
    """Edge i runs from source i to the only destination."""
    return Edges(np.arange(degree), np.zeros(degree), degree, 1)


def with_degrees(degrees, num_src, seed=0):
    rng = np.random.default_rng(seed)
    dst = rng.permutation(np.repeat(np.arange(len(degrees)), degrees))
    return Edges(rng.integers(num_src, size=len(dst)), dst, num_src, len(degrees))


@functools.cache
def hubs():
    """Destinations on both sides of a split, and three sources that are split too."""
    rng = np.random.default_rng(1)
    degrees = [SPLIT + 1, 0, 3, SPLIT, 2 * SPLIT + 5, 1, SPLIT - 1, 0]
    dst = rng.permutation(np.repeat(np.arange(len(degrees)), degrees))
    heavy = rng.choice([0, 17, 39], size=len(dst))
    light = rng.integers(38, size=len(dst))
    src = np.where(rng.random(len(dst)) < 0.7, heavy, light)
    return Edges(src, dst, 40, len(degrees))


@functools.cache
def large():
    """Enough work for many threads, with hubs and empty rows on both sides."""
    rng = np.random.default_rng(2)
    src = (2500 * rng.random(40_000) ** 4).astype(np.int64)
    dst = (2000 * rng.random(40_000) ** 4).astype(np.int64)
    return Edges(rng.permutation(2600)[src], rng.permutation(2100)[dst], 2600, 2100)
