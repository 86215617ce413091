"""A pytest plugin that runs one shard of the tests as a job, in the sense of jobs.py."""

import os
import sys
from collections.abc import Generator
from pathlib import Path

import pytest

import edgefold as ef

from .journal import Journal


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--journal", type=Path, required=True)
    parser.addoption("--shard", default="0/1", help="I/N: every Nth test, from the Ith")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Recorder(Journal(config.option.journal)))


class _Recorder:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._reports: list[pytest.TestReport] = []

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        first, step = map(int, config.option.shard.split("/"))
        waiting = self._journal.plan(item.nodeid for item in items[first::step])
        items[:] = [item for item in items if item.nodeid in waiting]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._journal.write(report.nodeid, "failed", report.longreprtext)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item
    ) -> Generator[None, object, object]:
        self._journal.write(item.nodeid, "started")
        self._reports.clear()
        result = yield
        failures = [report.longreprtext for report in self._reports if report.failed]
        skips = [report.longrepr for report in self._reports if report.skipped]
        fault = _device_fault(item)
        if failures or fault:
            self._journal.write(item.nodeid, "failed", "\n".join([*failures, *fault]))
        elif skips:
            reason = skips[0][2] if isinstance(skips[0], tuple) else str(skips[0])
            self._journal.write(
                item.nodeid, "skipped", reason.removeprefix("Skipped: ")
            )
        else:
            self._journal.write(item.nodeid, "passed")
        if fault:
            # Every later call in this process would fail too, and so might its exit.
            sys.stdout.flush()
            os._exit(1)
        return result


def _device_fault(item: pytest.Item) -> list[str]:
    """Returns the device's error if it has one that cannot be cleared."""
    try:
        ef.synchronize()
    except Exception as error:  # noqa: BLE001 (whatever it is, it is reported)
        return [f"the device is unusable after {item.name}:\n{error!r}"]
    return []
