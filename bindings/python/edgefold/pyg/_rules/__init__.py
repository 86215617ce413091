"""What each of PyTorch's operations does to a Message.

A rule takes the Propagation and then the operation's own arguments, with a Value for
each deferred tensor, and gives a Value. It changes nothing, so if it raises, for a case
that it does not cover or for bad arguments, PyTorch can run the operation instead.
"""

from . import elementwise, features, gathers, products, shapes  # noqa: F401
from .table import IN_PLACE, RULES, Rule

__all__ = ["IN_PLACE", "RULES", "Rule"]
