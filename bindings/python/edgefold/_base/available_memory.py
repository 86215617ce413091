"""How many more bytes Linux would let this process use."""

import resource
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PROC = Path("/proc")
_CGROUPS = Path("/sys/fs/cgroup")
# By controller, which is "" in version 2: the limit, the use, and the file cache that
# is part of the use and would be dropped.
_CGROUP_NAMES = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}
_RLIMITS = {resource.RLIMIT_AS: "VmSize", resource.RLIMIT_DATA: "VmData"}
_ADDRESS_SPACE = 1 << 47


def available_memory() -> int:
    """The least that the machine, any enclosing cgroup and any rlimit has left."""
    return max(0, min([physical_memory_left(), *_left_in_rlimits()]))


def physical_memory_left() -> int:
    """Past this the process is killed, whereas past an rlimit an allocation fails."""
    machine = counters(_PROC / "meminfo")
    left = machine.get("MemAvailable", _ADDRESS_SPACE) + machine.get("SwapFree", 0)
    return max(0, min([left, *_left_in_cgroups()]))


def counters(path: Path) -> dict[str, int]:
    """A file of names and numbers, with sizes in bytes; nothing if it is absent."""
    return {
        words[0].rstrip(":"): int(words[1]) * (1024 if words[2:] == ["kB"] else 1)
        for words in map(str.split, _lines(path))
        if len(words) > 1 and words[1].isdecimal()
    }


def _left_in_rlimits() -> Iterator[int]:
    for kind, counter in _RLIMITS.items():
        limit, _ = resource.getrlimit(kind)
        if limit != resource.RLIM_INFINITY:
            yield limit - counters(_PROC / "self/status").get(counter, 0)


def _left_in_cgroups() -> Iterator[int]:
    for line in _lines(_PROC / "self/cgroup"):
        _, controller, name = line.split(":", 2)
        if controller not in _CGROUP_NAMES:
            continue
        limit_file, use_file, cache_names = _CGROUP_NAMES[controller]
        group = PurePosixPath(name.lstrip("/"))
        for level in (group, *group.parents):
            folder = _CGROUPS / controller / level
            try:
                limit = int((folder / limit_file).read_text())
                used = int((folder / use_file).read_text())
            except (OSError, ValueError):  # It is not mounted, or its limit is "max".
                continue
            stats = counters(folder / "memory.stat")
            yield limit - used + sum(stats.get(name, 0) for name in cache_names)


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").splitlines()
    except OSError:
        return []
