"""The tests that every plugin must pass. See docs/frameworks.md."""

from ._conformance import Conformance

__all__ = ["Conformance"]
