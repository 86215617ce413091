"""The functions of torch_scatter 2.1, with no extension to build for your PyTorch.

>>> import torch
>>> from edgefold.scatter import scatter_max
>>> value, argmax = scatter_max(torch.tensor([1.0, 5.0, 2.0]), torch.tensor([0, 0, 2]))
>>> value.tolist(), argmax.tolist()  # Group 1 is empty, so its argmax is len(src).
([5.0, 0.0, 2.0], [1, 3, 2])

After `install()`, a program's own `import torch_scatter` gives this module.
"""

try:
    import torch as _torch  # noqa: F401
except ModuleNotFoundError as _error:
    if _error.name != "torch":
        raise
    raise ModuleNotFoundError(
        "edgefold.scatter needs PyTorch; try `pip install torch`", name="torch"
    ) from None

from ._composite import (
    scatter_log_softmax,
    scatter_logsumexp,
    scatter_softmax,
    scatter_std,
)
from ._coo import (
    gather_coo,
    segment_add_coo,
    segment_coo,
    segment_max_coo,
    segment_mean_coo,
    segment_min_coo,
    segment_sum_coo,
)
from ._csr import (
    gather_csr,
    segment_add_csr,
    segment_csr,
    segment_max_csr,
    segment_mean_csr,
    segment_min_csr,
    segment_sum_csr,
)
from ._install import install
from ._scatter import (
    scatter,
    scatter_add,
    scatter_max,
    scatter_mean,
    scatter_min,
    scatter_mul,
    scatter_sum,
)

# Programs read this as torch_scatter's version, so it is not edgefold's.
__version__ = "2.1.2"

__all__ = [
    "gather_coo",
    "gather_csr",
    "install",
    "scatter",
    "scatter_add",
    "scatter_log_softmax",
    "scatter_logsumexp",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_softmax",
    "scatter_std",
    "scatter_sum",
    "segment_add_coo",
    "segment_add_csr",
    "segment_coo",
    "segment_csr",
    "segment_max_coo",
    "segment_max_csr",
    "segment_mean_coo",
    "segment_mean_csr",
    "segment_min_coo",
    "segment_min_csr",
    "segment_sum_coo",
    "segment_sum_csr",
]

# A pickled model may hold one of these functions, and must name nothing private.
for _name in __all__:
    globals()[_name].__module__ = __name__
