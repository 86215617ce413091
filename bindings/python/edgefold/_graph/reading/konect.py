"""The header of KONECT's edge lists, such as "% bip unweighted" and then "% 4 2 3".

The first line says whether the graph is undirected (sym), directed (asym) or bipartite.
The second, if it is there, counts the edges, the sources and the destinations.
"""

import re
from dataclasses import dataclass, replace

from .listing import Counts, Listing, Request, listed_both_ways

_KIND = re.compile(
    r"\W*%\s*(sym|asym|bip)\b\W*(\w*weighted|\w*signed|positive|dynamic)?\W*",
    re.IGNORECASE,
)
_SIZES = re.compile(r"\W*%\s*(\d{1,18})\W+(\d{1,18})(?:\W+(\d{1,18}))?\W*")


@dataclass(frozen=True)
class Header:
    kind: str
    has_repeats: bool  # whether two nodes may be joined more than once
    edges: int | None = None
    sizes: Counts | None = None

    def apply(self, listing: Listing, request: Request) -> Listing:
        src, dst = listing.src, listing.dst
        symmetric, bipartite = self.kind == "sym", self.kind == "bip"
        is_square = request.counts is None or len(set(request.counts)) == 1
        if (bipartite and request.undirected) or (symmetric and not is_square):
            argument = "undirected=True" if bipartite else "num_nodes"
            request.doubts.append(
                f"its header says {self.kind!r}, which {argument} contradicts, so the "
                "header is ignored"
            )
            return listing
        # KONECT counts from 1. Since ids stay as written, node 0 then has no edges.
        first = int(src.all() and dst.all())
        stops = [size + first for size in self.sizes or (0, 0)]
        used = [int(ids.max(initial=-1)) + 1 for ids in (src, dst)]
        if not bipartite:
            stops, used = [max(stops)] * 2, [max(used)] * 2
        counts = max(stops[0], used[0]), max(stops[1], used[1])
        is_as_declared = list(counts) == stops and not listing.names
        if self.sizes and not (is_as_declared and self.edges == len(src)):
            request.doubts.append(
                f"its header declares {self.edges} edges on {self.sizes[0]} by "
                f"{self.sizes[1]} nodes, but it lists {len(src)} edges, with ids up to "
                f"{used[0] - 1} and {used[1] - 1}; it may be cut short, or edited"
            )
        if symmetric and not self.has_repeats and listed_both_ways(src, dst):
            request.doubts.append(
                "its header says 'sym', but it lists some edges in both directions, so "
                "those are doubled; declare it 'asym' if it lists every direction"
            )
        if not is_as_declared:
            stops = [first, first]
        nodes = max(stops if request.return_ids else request.counts or counts)
        request.check_fits(nodes, len(src), symmetric)
        return replace(
            listing,
            counts=request.counts or counts,
            symmetric=symmetric,
            bipartite=bipartite,
            declared=(range(first, stops[0]), range(first, stops[1])),
        )


def find_header(comments: list[str]) -> Header | None:
    for line, following in zip(comments, [*comments[1:], ""], strict=False):
        if kind := _KIND.fullmatch(line):
            weights = (kind[2] or "").lower()
            has_repeats = weights.startswith(("multi", "positive", "dynamic"))
            header = Header(kind[1].lower(), has_repeats)
            if not (sizes := _SIZES.fullmatch(following)):
                return header
            edges, sources, destinations = map(int, sizes.groups(sizes[2]))
            return replace(header, edges=edges, sizes=(sources, destinations))
    return None
