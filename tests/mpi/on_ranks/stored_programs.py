"""Two jobs run this in turn, on different graphs whose partitions have the same sizes.

They share the folder $STORED, which holds exported programs and the compilers' caches.
"""

import dataclasses
import io
import os
from pathlib import Path

import jax
import numpy as np
import pytest
import torch
import torch._inductor.config
from mpi4py import MPI
from ranks import RANK, assert_close

import edgefold as ef
from edgefold import mpi

FOLDER = Path(os.environ["STORED"]) / str(RANK)
IS_FIRST = not FOLDER.exists()
FOLDER.mkdir(exist_ok=True)
os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(FOLDER / "inductor")
jax.config.update("jax_compilation_cache_dir", str(FOLDER / "xla"))
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

NODES = np.arange(8)
# Each rank's local graph is the same in both jobs, but its halo is another node.
SOURCES = np.array([4, 1, 2, 3, 0, 5, 6, 7] if IS_FIRST else [5, 1, 2, 3, 1, 5, 6, 7])
X = np.arange(1, 9, dtype="float32")[:, None]
CUT = mpi.partition_edges(np.split(SOURCES, 2)[RANK], np.split(NODES, 2)[RANK], 8)
UNCUT = mpi.partition_edges(*[np.split(NODES, 2)[RANK]] * 2, 8)
ALONE = mpi.partition_edges(NODES[:4], NODES[:4], 4, comm=MPI.COMM_SELF)
OWN = X[CUT.node_ids]
# Each has a function of OWN, and its result.
PROGRAMS = {
    "sum": (lambda x: ef.ops.copy_u_sum(CUT, x), X[SOURCES][CUT.node_ids]),
    "max": (lambda x: ef.ops.copy_u_max(CUT, x), X[SOURCES][CUT.node_ids]),
    "no exchange": (lambda x: ef.ops.copy_e_sum(CUT, x), OWN),
    "no halo": (lambda x: ef.ops.copy_u_max(UNCUT, x), OWN),
    "one rank": (lambda x: ef.ops.copy_u_sum(ALONE, x), OWN),
    "allreduce": (lambda x: mpi.allreduce(x), X[:4] + X[4:]),
}
EACH_PROGRAM = pytest.mark.parametrize("name", PROGRAMS)


class Model(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def check_only_its_own_process_runs(name, serialise, load_and_run):
    """The second job exports its own program too, so that it has the same Functions."""
    own, first = serialise(), FOLDER / f"{name} {serialise.__qualname__}"
    assert_close(load_and_run(own), PROGRAMS[name][1])
    if IS_FIRST:
        first.write_bytes(own)
    else:
        with pytest.raises(RuntimeError, match="process"):
            load_and_run(first.read_bytes())


@EACH_PROGRAM
def test_torch_export(name):
    x = torch.tensor(OWN)

    def serialise():
        program = torch.export.export(Model(PROGRAMS[name][0]), (x,))
        torch.export.save(program, stored := io.BytesIO())
        return stored.getvalue()

    def load_and_run(stored):
        return torch.export.load(io.BytesIO(stored)).module()(x)

    check_only_its_own_process_runs(name, serialise, load_and_run)


@EACH_PROGRAM
def test_jax_export(name):
    function, checks = jax.jit(PROGRAMS[name][0]), ef.jax_export_checks()
    exported = jax.export.export(function, disabled_checks=checks)(OWN)

    def serialise():  # Only the module, since the rest would need flatbuffers.
        return exported.mlir_module_serialized

    def load_and_run(stored):
        loaded = dataclasses.replace(exported, mlir_module_serialized=stored)
        return np.asarray(loaded.call(OWN))

    check_only_its_own_process_runs(name, serialise, load_and_run)


def all_programs(x):
    return [function(x) for function, _ in PROGRAMS.values()]


# Inductor would spend a minute on probing the CPU, for no kernel of its own.
@torch._inductor.config.patch({"cpp.vec_isa_ok": False})
def test_the_disk_caches_are_never_stale():
    by_torch = torch.compile(all_programs, fullgraph=True)(torch.tensor(OWN))
    for results in by_torch, jax.jit(all_programs)(OWN):
        for found, (_, expected) in zip(results, PROGRAMS.values(), strict=True):
            assert_close(found, expected)
    assert any((FOLDER / "inductor").iterdir())
