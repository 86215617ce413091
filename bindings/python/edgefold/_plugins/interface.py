"""All that a built-in plugin may import, beside the public API. It names no op.

To carry a Graph through a compiler, a plugin also reads its `_image`, `_sizes`, `_kind`,
`_native` and `_spare`, keeps its own copy of the image in `_converted`, and calls
`_concrete`, `_from_image` and `_hand_over`. tests/python/test_imports.py holds it to that.
"""

# mypy: implicit-reexport
# ruff: noqa: F401
from .._base import background, mpi_support, tracing
from .._base.array import Array, asarray
from .._base.backend import Backend, Call, CompilingBackend, Layout
from .._base.devices import device_name, device_number
from .._base.numpy_backend import backend as numpy_backend
from .._base.registry import backend_of
from .._base.streams import gpu_user_finders, lend
from .._calls.compiled import call_by_name, output_device, run_by_name
from .._core import (
    GradientViews,
    has_cuda,
    share_openmp_with,
    waiting_on_release,
    waits_for_gpu,
    xla_gpu_handler,
    xla_handler,
)
from .._graph.graph import Graph, image_converters, kinds_by_name
