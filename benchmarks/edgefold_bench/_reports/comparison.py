"""How much slower each cell has become from one run to another."""

from dataclasses import dataclass

from .._results import LABELS, Json, label, peer_seconds


@dataclass(frozen=True)
class Change:
    label: str
    slowdown: float  # above 1, the new run is the slower
    by_peers: bool  # False if the runs share no peer, so that raw times are compared


def changes(old: Json, new: Json) -> tuple[list[Change], list[str]]:
    """Returns the change in each common cell, and the labels that the new run lacks."""
    later = {_key(cell): cell for cell in new["cells"]}
    found = [_change(x, later[_key(x)]) for x in old["cells"] if _key(x) in later]
    return found, [label(x) for x in old["cells"] if _key(x) not in later]


def differences(old: Json, new: Json) -> list[str]:
    """Describes each setting that differs between the runs and affects their times."""

    def settings(report: Json) -> Json:
        keys = ("threads", "simd", "device", "framework")
        hardware = report.get("hardware")
        cpu = hardware.get("cpu") if isinstance(hardware, dict) else None
        return {"cpu": cpu, **{key: report.get(key) for key in keys}}

    before, after = settings(old), settings(new)
    return [
        f"{key} was {before[key]}, and is {after[key]}"
        for key in before
        if before[key] and after[key] and before[key] != after[key]
    ]


def _key(cell: Json) -> tuple[object, ...]:
    return tuple(cell.get(key, default) for key, default in LABELS.items())


def _change(old: Json, new: Json) -> Change:
    """A machine's speed drifts, so each time counts relative to the peers in its run."""
    slowdown = new["edgefold"]["seconds"] / old["edgefold"]["seconds"]
    before, after = peer_seconds(old), peer_seconds(new)
    if shared := before.keys() & after.keys():
        slowdown *= min(before[x] for x in shared) / min(after[x] for x in shared)
    return Change(label(old), slowdown, bool(shared))
