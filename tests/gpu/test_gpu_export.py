"""A program that was exported for the device runs in another process."""

import json

import numpy as np
import pytest

import edgefold as ef
import processes

SRC, DST = np.array([[0, 1, 2, 2, 3], [1, 2, 0, 1, 1]])
X = np.arange(12, dtype=np.float32).reshape(4, 3) / 8


def layer(src, dst, x):
    graph = ef.Graph.from_edges(src, dst, 4)
    return ef.fold("sum", graph, (ef.src(x) - ef.dst(x)).tanh())


def check(source, fw, path):
    """The other process gets the edges turned round."""
    values = [x.tolist() for x in (DST, SRC, X)]
    names = f"DEVICE, PATH, VALUES = {fw.device!r}, {str(path)!r}, {values}"
    wanted = np.zeros_like(X)
    np.add.at(wanted, SRC, np.tanh(X[DST] - X[SRC]))
    found = json.loads(processes.run(names + source))
    np.testing.assert_allclose(found, wanted, atol=1e-6)


SERVE_TORCH = """
import edgefold, torch
arguments = [torch.tensor(x, device=DEVICE) for x in VALUES]
print(torch.export.load(PATH).module()(*arguments).tolist())
"""


@pytest.mark.frameworks("torch")
def test_torch(fw, tmp_path):
    import torch

    class Model(torch.nn.Module):
        forward = staticmethod(layer)

    program = torch.export.export(Model(), tuple(fw.arrays([SRC, DST, X])))
    torch.export.save(program, tmp_path / "model.pt2")
    check(SERVE_TORCH, fw, tmp_path / "model.pt2")


SERVE_JAX = """
import pathlib, edgefold, jax, numpy as np
device = jax.devices(DEVICE.partition(":")[0])[int(DEVICE.partition(":")[2] or 0)]
arguments = [np.array(x, t) for x, t in zip(VALUES, ["int32", "int32", "float32"])]
program = jax.export.deserialize(bytearray(pathlib.Path(PATH).read_bytes()))
print(program.call(*jax.device_put(arguments, device)).tolist())
"""


@pytest.mark.frameworks("jax")
def test_jax(fw, tmp_path):
    import jax

    export = jax.export.export(
        jax.jit(layer),
        platforms=[fw.device.partition(":")[0]],
        disabled_checks=ef.jax_export_checks(),
    )
    program = export(*fw.arrays([SRC.astype("int32"), DST.astype("int32"), X]))
    (tmp_path / "model.bin").write_bytes(program.serialize())
    check(SERVE_JAX, fw, tmp_path / "model.bin")
