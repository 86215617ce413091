"""What Linux says about memory, in bytes."""

from pathlib import Path

# A container's limit and use, under cgroups v2 and v1.
_CGROUP = Path("/sys/fs/cgroup")
_CGROUP_FILES = (
    ("memory.max", "memory.current"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"),
)


def available_memory() -> int:
    """What can be allocated without swapping, or being killed."""
    available = _field("/proc/meminfo", "MemAvailable")
    for names in _CGROUP_FILES:
        try:
            limit, used = (int((_CGROUP / name).read_text()) for name in names)
        except (OSError, ValueError):  # no such file, or the limit is "max"
            continue
        available = min(available, limit - used)
    return available


def reset_peak_memory() -> int:
    """Lowers this process's peak to what it holds now, and returns that."""
    Path("/proc/self/clear_refs").write_text("5")
    return _field("/proc/self/status", "VmRSS")


def peak_memory() -> int:
    return _field("/proc/self/status", "VmHWM")


def _field(path: str, name: str) -> int:
    fields = dict(line.split(":", 1) for line in Path(path).read_text().splitlines())
    return int(fields[name].split()[0]) * 1024
