"""Solves and installs conda-forge environments with py-rattler."""

import argparse
import asyncio
import os
import sys
from pathlib import Path

import rattler


def read_specs(path: Path) -> list[rattler.MatchSpec]:
    lines = (line.strip() for line in path.read_text().splitlines())
    # Strict parsing refuses the form name==version=build.
    return [
        rattler.MatchSpec(line, strict=False)
        for line in lines
        if line and not line.startswith("#")
    ]


async def solve(path: Path) -> list[rattler.RepoDataRecord]:
    return await rattler.solve(
        ["conda-forge"],
        read_specs(path),
        virtual_packages=rattler.VirtualPackage.detect(),
    )


async def install(lock: Path, prefix: Path) -> None:
    await rattler.install(await solve(lock), prefix, show_progress=sys.stderr.isatty())


async def write_locks(specs: list[Path]) -> None:
    # A lock is for every machine, whether or not this one has a GPU.
    os.environ["CONDA_OVERRIDE_CUDA"] = ""
    for spec in specs:
        records = sorted(await solve(spec), key=lambda record: record.name.normalized)
        lines = [f"# Written by ./dev lock, from {spec.name}."]
        lines += [f"{r.name.normalized}=={r.version}={r.build}" for r in records]
        spec.with_suffix(".lock").write_text("\n".join(lines) + "\n")
        print(f"{spec.stem}.lock: {len(records)} packages")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    installing = commands.add_parser("install")
    installing.add_argument("lock", type=Path)
    installing.add_argument("prefix", type=Path)
    commands.add_parser("lock").add_argument("specs", type=Path, nargs="+")
    args = parser.parse_args()
    if args.command == "install":
        asyncio.run(install(args.lock, args.prefix))
    else:
        asyncio.run(write_locks(args.specs))
    # Rattler's threads can abort the interpreter while it shuts down, so it does not.
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
