"""Lists the public Python names and the benchmark's flags. Run it to renew the snapshot."""

import argparse
import contextlib
import inspect
import io
from pathlib import Path

import edgefold as ef
from edgefold import mpi, pyg, scatter, testing
from edgefold_bench import _cli

SNAPSHOT = Path(__file__).with_name("public_api.txt")
PROTOCOLS = (
    "__array__",
    "__call__",
    "__cuda_array_interface__",
    "__dlpack__",
    "__dlpack_device__",
    "__len__",
)


def _signature(function):
    signature = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return signature.replace(parameters=parameters, return_annotation=signature.empty)


def _describe(name, value):
    if inspect.isclass(value):
        yield name
        for member in {*dir(value), *inspect.get_annotations(value)}:
            if member in PROTOCOLS:
                yield f"{name}.{member}"
            elif not member.startswith(("_", "test_")):
                yield from _describe(f"{name}.{member}", getattr(value, member, None))
    elif inspect.ismodule(value):
        for member in value.__all__:
            yield from _describe(f"{name}.{member}", getattr(value, member))
    else:
        yield f"{name}{_signature(value)}" if callable(value) else name


def _flags():
    for name, command in {"": _cli.kernels.kernels, **_cli._COMMANDS}.items():
        parser = argparse.ArgumentParser(add_help=True)
        with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
            command(parser, ["--help"])
        flags = sorted(
            flag for a in parser._actions for flag in a.option_strings or [a.dest]
        )
        yield " ".join(["edgefold-bench", *name.split(), *flags])


def lines():
    modules = {"edgefold": ef, "edgefold.mpi": mpi, "edgefold.testing": testing}
    modules |= {"edgefold.pyg": pyg, "edgefold.scatter": scatter}
    names = [line for item in modules.items() for line in _describe(*item)]
    names += _describe("edgefold.__version__", ef.__version__)
    part = mpi.partition(ef.Graph.from_edges([], [], 0))
    names += _describe("edgefold.mpi.partition()", type(part))
    return sorted([*names, *_flags()])


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(lines()) + "\n")
