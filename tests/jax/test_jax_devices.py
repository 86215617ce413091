"""JAX fixes its number of devices when it starts, so these tests need their own process."""

from pathlib import Path

import processes

PYTEST = """
import sys, jax, pytest
jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_disable_most_optimizations", True)  # It compiles sooner.
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", sys.argv[1]]))
"""


def test_several_devices():
    suite = Path(__file__).with_name("mesh_suite.py")
    printed = processes.python(PYTEST, str(suite), timeout=900).stdout
    assert " passed" in printed and "skipped" not in printed
