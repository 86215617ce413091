"""Runs the folds of tests/common on the device.

It imports the reference only when asked, so that collecting the tests loads no PyTorch.
"""

import importlib

import edgefold as ef

LAYERS = [
    *("gated", "pna", "gatv2_with_edges", "transformer", "relational"),
    *("edge_conv", "guarded_product", "dropped", "embedded"),
]


def random_fold(*arguments):
    return importlib.import_module("fold_generator").random_fold(*arguments)


def layer_on(name, *arguments):
    return importlib.import_module("fold_layers").LAYERS[name].on(*arguments)


def function_of(fw, problem, maps_on_device=True):
    graph = problem.graph.to(fw.device)
    maps = fw.arrays(problem.maps) if maps_on_device else problem.maps

    def function(*arrays):
        results = problem.layer.function(ef, graph, *arrays, *maps)
        return results if isinstance(results, tuple) else (results,)

    return function


def run(fw, problem, maps_on_device=True):
    function = function_of(fw, problem, maps_on_device)
    inputs, heads = fw.arrays(problem.arrays), tuple(fw.arrays(problem.heads))
    if fw.name == "torch":  # Its `differentiate` takes one result.
        values, gradients = function(*inputs), fw.gradients(function, inputs, heads)
        # An array that only a comparison reads has no gradient.
        gradients = [
            x.new_zeros(x.shape) if d is None else d for x, d in zip(inputs, gradients)
        ]
    else:
        values, *gradients = fw.differentiate(function, inputs, heads)
    found = {"values": values, "gradients": gradients}
    return {name: [*map(fw.to_numpy, arrays)] for name, arrays in found.items()}
