"""Which columns a header names as the source and the destination."""

import re

_SOURCES = {"source", "src", "from", "start", "origin", "u", "i", "row", "sender", "1"}
_DESTINATIONS = {
    *("target", "tgt", "trg", "destination", "dest", "dst", "to", "end"),
    *("v", "j", "col", "column", "receiver", "2"),
}
# These count only if no clearer name is there. In "source,target,start,end" they do not.
_WEAK = {"start", "end", "i", "j", "row", "col", "column", "1", "2"}
_NOT_NODES = re.compile(
    r"|unnamed0|(edge|row|link|e)?(id|index|idx|no|nr|number)|edge|key"
    r"|weights?|value|time(stamp)?|date|year|type|label|count|rating"
    r"|rel(ation)?(id|type)?|predicate"
)
_FILLER = re.compile(r"^(node|vertex|id)+|(nodes?|vertex|ids?|index|idx)+$")


def names_an_end(header: list[str]) -> bool:
    return any(_stem(name) in (_SOURCES | _DESTINATIONS) - _WEAK for name in header)


def names_no_node(name: str) -> bool:
    """Whether a column of this name holds something else, such as weights."""
    return _NOT_NODES.fullmatch(_plain(name)) is not None


def named_columns(header: list[str]) -> tuple[int, int] | None:
    """The source and destination columns, or None unless the header names both."""
    stems = ["" if name.isdigit() else _stem(name) for name in header]
    for ignored in (_WEAK, set()):
        src, dst = (
            [i for i, stem in enumerate(stems) if stem in names - ignored]
            for names in (_SOURCES, _DESTINATIONS)
        )
        if src and dst:
            if len(src) > 1 or len(dst) > 1:
                names = ", ".join(repr(header[i]) for i in sorted(src + dst))
                raise ValueError(
                    f"any of the columns {names} may hold an end of the edge; keep one "
                    "name for the source and one for the target"
                )
            return src[0], dst[0]
    return None


def id_columns(header: list[str]) -> tuple[int, int]:
    """The named ends, or else the first two columns that may hold nodes."""
    if named := named_columns(header):
        return named
    usable = [i for i, x in enumerate(header) if not names_no_node(x)]
    if len(header) == 2 and all(header):
        usable = [0, 1]
    if len(usable) >= 2:
        src, dst = usable[:2]
        stems = [_stem(name) for name in header]
        if not any(
            (stem in _SOURCES - _WEAK and i != src)
            or (stem in _DESTINATIONS - _WEAK and i != dst)
            for i, stem in enumerate(stems)
        ):
            return src, dst
    raise ValueError(
        f"cannot tell which of the columns {', '.join(map(repr, header))} hold the "
        "edges; name them source and target"
    )


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _stem(name: str) -> str:
    """FromNodeId gives "from", and id_1 gives "1"."""
    return _FILLER.sub("", _plain(name))
