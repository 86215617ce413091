"""The files to lint: those that git tracks, or would if they were added."""

import subprocess
from pathlib import Path


def matching(*patterns: str) -> list[str]:
    """Paths, relative to the root, whose file name matches a pattern."""
    listing = subprocess.check_output(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"],
        text=True,
    )
    # git still lists a tracked file that has been deleted.
    paths = {Path(name) for name in listing.split("\0") if Path(name).is_file()}
    return sorted(str(path) for path in paths if any(map(path.match, patterns)))
