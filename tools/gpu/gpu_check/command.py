"""Runs the tests in every framework at once, then the benchmark alone, and reports."""

import argparse
import contextlib
import json
import os
import re
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import jobs, record, report, runs
from .journal import Entry

# Each framework gets this many of 16 cores. JAX and PyTorch need many for compiling.
_SHARDS = {"torch": 4, "jax": 6, "cupy": 2, "array": 1}
# These many fill the compilers' caches meanwhile, by making runs whose times are unused.
_WARMERS = 3
# The tests may take this fraction of the time, and the benchmark gets all that is left.
_SUITES_FRACTION = 0.6
# A test that takes this many seconds has hung, since no compilation takes as long.
_PATIENCE = 130.0
_ONE_CORE = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TORCHINDUCTOR_COMPILE_THREADS"), "1"
)


def _parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="check.py", description=__doc__)
    parser.add_argument(
        "--device",
        default="cuda:0",
        help="cuda:N (default: cuda:0), or cpu for a rehearsal, which makes no record",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path(),
        help=f"the folder that gets {record.PATH} and {report.ARCHIVE} (default: this one)",
    )
    parser.add_argument(
        "--seconds", type=float, default=460, help="the time for all (default: 460)"
    )
    parser.add_argument(
        "--only",
        nargs="+",
        choices=[*_SHARDS, "benchmark"],
        help="run these parts alone, which makes no record",
    )
    options = parser.parse_args(arguments)
    if not re.fullmatch(r"cpu|cuda:\d+", options.device):
        parser.error(f"--device must be cpu or cuda:N, but is {options.device}")
    if not options.seconds > 0:
        parser.error(f"--seconds must be above 0, but is {options.seconds}")
    return options


def _environment(bundle: Path) -> dict[str, str]:
    inherited = filter(None, [os.environ.get("PYTHONPATH")])
    return {
        "PYTHONPATH": os.pathsep.join([str(bundle), *inherited]),
        "PYTHONFAULTHANDLER": "1",
        "PYTHONUNBUFFERED": "1",
        # Otherwise a checkout in the current folder would come before the bundle.
        "PYTHONSAFEPATH": "1",
    }


def _suites(bundle: Path, device: str, frameworks: list[str]) -> list[jobs.Job]:
    environment = _environment(bundle) | {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        **_ONE_CORE,
    }
    command = [sys.executable, "-m", "pytest", str(bundle / "tests/gpu"), "-v"]
    command += [
        "-p",
        "gpu_check.pytest_journal",
        "-p",
        "no:cacheprovider",
        "--tb=short",
    ]
    command += ["--continue-on-collection-errors", "--durations=10"]
    command += ["-o", f"faulthandler_timeout={_PATIENCE - 5}", f"--device={device}"]
    cores = len(os.sched_getaffinity(0))
    counts = {name: max(1, _SHARDS[name] * min(cores, 16) // 16) for name in frameworks}
    return [
        jobs.Job(
            f"{name}-{i}",
            [*command, f"--frameworks={name}", f"--shard={i}/{count}"],
            environment,
        )
        for name, count in counts.items()
        for i in range(count)
    ]


def _benchmark(bundle: Path, device: str) -> jobs.Job:
    command = [sys.executable, "-m", "gpu_check.benchmark", f"--device={device}"]
    # It times the route through cuSPARSE as a variant.
    return jobs.Job(
        "benchmark", command, _environment(bundle) | {"EDGEFOLD_CUSPARSE": "0"}
    )


def _warmers(benchmark: jobs.Job) -> list[jobs.Job]:
    count = _WARMERS * min(len(os.sched_getaffinity(0)), 16) // 16
    environment = {**benchmark.environment, **_ONE_CORE}
    return [
        jobs.Job(f"warm-{i}", [*benchmark.command, f"--warm={i}/{count}"], environment)
        for i in range(count)
    ]


def _run_parts(
    bundle: Path, options: argparse.Namespace, logs: Path, start: float
) -> record.Parts:
    wanted_parts = options.only or [*_SHARDS, "benchmark"]
    parts: dict[str, list[Entry]] = {name: [] for name in wanted_parts}
    suites = _suites(bundle, options.device, [n for n in parts if n in _SHARDS])
    deadline = start + options.seconds * (
        _SUITES_FRACTION if "benchmark" in parts else 1
    )
    benchmark = _benchmark(bundle, options.device)
    warmers = _warmers(benchmark) if suites and "benchmark" in parts else []
    (logs / "warm").mkdir()
    with ThreadPoolExecutor(max(1, len(suites) + len(warmers))) as pool:
        for job in warmers:
            pool.submit(jobs.run, job, logs / "warm", deadline, _PATIENCE)
        done = pool.map(lambda job: jobs.run(job, logs, deadline, _PATIENCE), suites)
        for job, entries in zip(suites, done):
            parts[job.name.partition("-")[0]] += entries
            print(f"{job.name} done by {time.monotonic() - start:.0f} s", flush=True)
    if "benchmark" in parts:
        entries = jobs.run(benchmark, logs, start + options.seconds, _PATIENCE)
        parts["benchmark"] = runs.with_results(entries, logs)
    return parts


@contextlib.contextmanager
def _logs_for(archive: Path) -> Iterator[Path]:
    """Yields a temporary folder, and archives it even if the check is interrupted."""
    archive.parent.mkdir(parents=True, exist_ok=True)
    with (
        tarfile.open(archive, "w:gz") as tar,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as logs,
    ):
        try:
            yield Path(logs)
        finally:
            tar.add(logs, "gpu-check-logs")


def main(bundle: Path, arguments: list[str] | None = None) -> int:
    options, start = _parse(arguments), time.monotonic()
    if not (bundle / "bundle.json").is_file():
        sys.exit(f"check.py: {bundle} is no bundle; build one with ./dev gpu-bundle")
    manifest = json.loads((bundle / "bundle.json").read_text())
    if (wanted := tuple(manifest.pop("python"))) != sys.version_info[:2]:
        sys.exit(f"check.py: the bundle is for Python {wanted}, not {sys.version}")
    print(f"Checking {manifest['commit']} on {options.device}", flush=True)
    with _logs_for(options.out / report.ARCHIVE) as logs:
        parts = _run_parts(bundle, options, logs, start)
        seconds, written = time.monotonic() - start, None
        if not options.only:
            written = record.write(
                options.out, options.device, manifest, parts, seconds
            )
        (logs / "failures.txt").write_text(report.failures_in_full(parts))
        text = report.summary(options.device, parts, seconds, written)
        (logs / "summary.txt").write_text(text + "\n")
    print(text)
    return 1 if report.failures(parts) else 0
