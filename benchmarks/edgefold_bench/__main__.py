"""`python -m edgefold_bench` is the same as `edgefold-bench`."""

import sys

from ._cli import main

sys.exit(main())
