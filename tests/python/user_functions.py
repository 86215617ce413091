"""Users' own ops, written once for the tests of every framework."""

import edgefold as ef


class Cube(ef.Function):
    def forward(self, x):
        return x * x * x

    def backward(self, inputs, output, grad):
        return (3 * inputs[0] * inputs[0] * grad,)


class Ratio(ef.Function):
    """Its rule reads the output, so higher derivatives must pass through that."""

    def forward(self, a, b):
        return a / b

    def backward(self, inputs, output, grad):
        return grad / inputs[1], -grad * output / inputs[1]


class Reversal(ef.Function):
    """Its rule is not its derivative, which shows that the rule is what runs."""

    def __init__(self, scale):
        self.scale = scale

    def forward(self, x, ignored):
        return x

    def backward(self, inputs, output, grad):
        return -self.scale * grad, None


class Spread(ef.Function):
    """Made of kernels."""

    def __init__(self, graph):
        self.graph = graph

    def forward(self, x):
        return ef.copy_reduce("sum", self.graph, "src", x)

    def backward(self, inputs, output, grad):
        return (ef.copy_reduce("sum", self.graph.reverse(), "src", grad),)
