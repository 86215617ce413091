"""Random folds, written as Python source so that a failure shows its own reproduction.

The reference evaluates each line as it is drawn. A line is drawn again if it comes
close to a kink or a tie, where rounding could choose the other side, or if its values
grow large. So every fold is well conditioned, and one tolerance serves them all.
"""

import math
import re

import numpy as np
import torch

from fold_problems import (
    GRAPHS,
    HALVES,
    REDUCERS,
    TABLE,
    Layer,
    Operand,
    Problem,
    draw_map,
    to_tensor,
)
from fold_reference import Reference

SHAPES = [(), (1,), (3,), (8,), (4, 1), (4, 16), (3, 24), (70,), (2, 3), (2, 1, 5)]
MOST_ELEMENTS = 160
LARGEST_VALUE = 8

FUNCTIONS = [
    *(f"{{0}}.{name}()" for name in ("exp", "sin", "cos", "tanh", "sigmoid", "relu")),
    *(f"{{0}}.{name}()" for name in ("silu", "softplus", "gelu", "elu", "leaky_relu")),
    *(
        "-{0}",
        "abs({0})",
        "{0}.elu(0.7)",
        "{0}.leaky_relu(0.2)",
        "{0} ** 2",
        "{0} ** 3",
    ),
    *("{0}.clip(-0.7, 0.9)", "{0}.clip(min=0.3)", "{0}.clip(max=0.6)"),
    *("({0} * {0} + 0.5).log()", "({0}.softplus() + 0.5).sqrt()"),
    *(f"({{0}}.sigmoid() + 0.5) ** {p}" for p in (-2, -1, -0.5, 0.5, 1, 1.7)),
    *("1.3 - {0}", "0.6 * {0}", "{0} / 3", "0.3 + {0}", "2 / (1 + {0}.exp())"),
    "{0} * {0}.cos().stop_gradient()",
]
# {1} may be a shared array in the first list, and is a Message in the second.
PAIRS = [
    *["{0} + {1}", "{0} * {1}"] * 3,
    *("{0} - {1}", "{0}.maximum({1})", "{0}.minimum({1})"),
]
MESSAGE_PAIRS = ["{1} + {0}", "{1} * {0}", "{1} - {0}", "{1} / ({0}.softplus() + 0.5)"]


class Writer:
    def __init__(self, rng, edges, dtype):
        self.rng, self.edges, self.dtype = rng, edges, dtype
        self.lib = Reference(edges)
        self.scope = {"ef": self.lib, "g": None}
        self.operands, self.maps, self.lines, self.messages = {}, {}, [], []

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def chance(self, p):
        return self.rng.random() < p

    def evaluate(self, source):
        """The value of `source`, or None if it is near a kink."""
        self.lib.gaps = [torch.ones(1)]
        value = eval(source, self.scope)
        gaps = torch.cat(self.lib.gaps)
        # Exact ties come from structure, as in two edges from one source, and either
        # choice gives the same derivatives. Only half types also tie by chance.
        if self.dtype not in HALVES:
            gaps = gaps[gaps != 0]
        return (
            None
            if (gaps < (1e-6 if self.dtype == "float64" else 1e-4)).any()
            else value
        )

    def add(self, source):
        """Adds the line `m<i> = source`, unless it is ill conditioned."""
        m = self.evaluate(source)
        if m is None or math.prod(m.shape) > MOST_ELEMENTS:
            return False
        if not (m.values.abs() <= LARGEST_VALUE).all():
            return False
        name = f"m{len(self.messages)}"
        self.scope[name] = m
        self.messages.append(name)
        self.lines.append(f"{name} = {source}  # {m.shape}")
        return True

    # Operands.

    def array(self, kind, features, scale=1.0):
        operand = Operand(kind, tuple(map(int, features)), scale)
        same = [name for name, (x, _) in self.operands.items() if x == operand]
        if same and self.chance(0.3):
            return self.pick(same)
        name = f"x{len(self.operands)}"
        self.operands[name] = operand, operand.draw(self.rng, self.edges, self.dtype)
        self.scope[name] = to_tensor(self.operands[name][1], "float64")
        return name

    def read(self, shape, target=None, is_mapped=None, scale=1.0):
        target = target or self.pick(["src", "src", "dst", "edge"])
        if not (self.chance(0.15) if is_mapped is None else is_mapped):
            square = target != "edge" and len(set(self.edges.counts)) == 1
            return (
                f"ef.{target}({self.array('src' if square else target, shape, scale)})"
            )
        name = f"i{len(self.maps)}"
        self.scope[name] = draw_map(self.rng, self.edges, target)
        self.maps[name] = target, self.scope[name]
        return f"ef.{target}({self.array(TABLE, shape, scale)}, map={name})"

    def broadcastable(self, shape):
        if self.chance(0.55):
            return shape if shape or self.chance(0.5) else self.pick(SHAPES)
        if self.chance(0.3):
            return ()
        return [self.pick([1, n if n > 1 else self.pick([3, 16])]) for n in shape]

    def other_message(self, shape):
        earlier = [m for m in self.messages[:-1] if self.scope[m].shape in (shape, ())]
        if earlier and self.chance(0.3):
            return self.pick(earlier)
        read = self.read(self.broadcastable(shape))
        return f"({self.pick(FUNCTIONS).format(read)})" if self.chance(0.3) else read

    def shared(self, shape):
        features = self.broadcastable(shape) if shape else self.pick([(), (5,)])
        return self.array("shared", features[self.pick([0, 0, 1]) :])

    def mask(self, m, shape):
        def comparison():
            if self.chance(0.3):
                return f"({m}.relu() {self.pick(['==', '!='])} 0)"
            bound = self.pick(["0.37", self.read(shape), self.read(())])
            return f"({m} {self.pick(['<', '<=', '>', '>='])} {bound})"

        form = self.pick(["{}", "{}", "(~{})", "({} & {})", "({} | {})"])
        return form.format(comparison(), comparison())

    # Steps. Each takes the name and the shape of the last Message, and gives the next.

    def function(self, m, shape):
        return self.pick(FUNCTIONS).format(m)

    def pair(self, m, shape):
        if self.chance(0.1):  # No array holds a number near 0.
            return f"{m} / {self.pick([self.shared, self.read])(shape)}"
        if self.chance(0.2):
            return self.pick(PAIRS).format(m, self.shared(shape))
        return self.pick(PAIRS + MESSAGE_PAIRS).format(m, self.other_message(shape))

    def choice(self, m, shape):
        mask = self.mask(m, shape)
        other = self.pick(["0.25", self.read(shape), self.array("shared", shape[1:])])
        forms = ["ef.where({0}, {1}, {2})", "ef.where({0}, {2}, {1})", "{0} * {1}"]
        return self.pick(forms).format(mask, m, other)

    def over_features(self, m, shape):
        axis = self.pick([-1, -1, None, *range(len(shape))]) if shape else None
        if axis is not None and self.chance(0.35):
            return f"{m}.softmax({axis})"
        method = self.pick(["sum", "sum", "mean"])
        total = f"{m}.{method}({axis}, keepdims={self.chance(0.6)})"
        return f"{total} * 0.125" if method == "sum" and self.chance(0.5) else total

    def reshape(self, m, shape):
        size = math.prod(shape)
        first = self.pick([n for n in range(1, 9) if size % n == 0])
        return f"{m}.reshape({self.pick(['-1', f'{first}, -1', f'-1, {first}'])})"

    def index(self, m, shape):
        parts = [
            self.pick([":", "::2", "::-1", f"{n // 2}:", f":{n // 2 + 1}", "0", "-1"])
            for n in shape
        ]
        parts = self.pick([parts, parts[:1], ["...", *parts[-1:]]])
        if not parts or self.chance(0.3):
            parts.insert(self.pick([0, len(parts)]), "None")
        return f"{m}[{', '.join(parts)}]"

    def concat(self, m, shape):
        if not shape:
            return f"ef.concat([{m}[None], {self.read((2,))}])"
        axis = self.pick([-1, *range(len(shape))])
        parts = [m]
        for _ in range(self.pick([1, 2])):
            other = [*shape]
            other[axis] = self.pick([1, 2, shape[axis]])
            parts.insert(self.pick([0, len(parts)]), self.read(other))
        return f"ef.concat([{', '.join(parts)}], axis={axis})"

    def product(self, m, shape):
        if not shape:
            m, shape = f"{m}[None]", (1,)
        size = (shape[-1], self.pick([1, 3, 8, 16, 21]))
        scale = shape[-1] ** -0.5
        kind = self.pick(["shared", "shared", "shared", "typed", "typed", "own"])
        if kind == "shared":
            return f"{m} @ {self.array('shared', size, scale)}"
        if kind == "own" and math.prod(size) <= MOST_ELEMENTS:
            return f"{m} @ {self.read(size, scale=scale)}"
        return f"{m} @ {self.read(size, 'edge', is_mapped=True, scale=scale)}"

    def attention(self, m, shape):
        scores = f"{m}.mean(-1, keepdims=True)" if shape and self.chance(0.5) else m
        weights = f"{scores}.edge_softmax()"
        values = self.pick([m, self.read(shape, "src"), None])
        return weights if values is None else f"{weights} * {values}"

    def dropout(self, m, shape):
        return f"{m}.dropout({self.pick([0.1, 0.5])}, seed={self.rng.integers(2**31)})"

    def step(self):
        steps = [self.pair] * 5 + [self.function] * 4 + [self.product] * 3
        steps += [self.choice, self.over_features, self.attention] * 2
        steps += [self.reshape, self.index, self.concat, self.dropout]
        m = self.messages[-1]
        return self.pick(steps)(m, self.scope[m].shape)

    def fold(self):
        count = self.pick([1, 1, 1, 2, 3])
        reducers = [self.pick(("sum", *REDUCERS)) for _ in range(count)]
        messages = [
            self.messages[-1],
            *(self.pick(self.messages) for _ in reducers[1:]),
        ]
        if self.chance(0.3):
            reducers = reducers[:1]
        elif self.chance(0.4):
            messages = messages[:1]
        if "prod" in reducers:  # Factors near 1, so that a long row stays in range.
            spread = min(0.9, 4 / self.lib.slots.shape[1])
            messages = [f"1 + {m}.tanh() * {spread:.3f}" for m in messages]
        reducer, message = (
            xs[0] if len(xs) == 1 else f"({', '.join(xs)})"
            for xs in ([*map(repr, reducers)], messages)
        )
        return f"ef.fold({reducer}, g, {message})"

    def write(self, title):
        self.add(self.read(self.pick(SHAPES)))
        for _ in range(self.rng.integers(2, 9)):
            while not self.add(self.step()):
                pass
        while self.evaluate(fold := self.fold()) is None:
            pass
        body = "\n    ".join([*self.lines, f"return {fold}"])
        operands, maps = (
            {name: x for name, x in drawn.items() if re.search(rf"\b{name}\b", body)}
            for drawn in (self.operands, self.maps)
        )
        source = f"def layer(ef, g, {', '.join([*operands, *maps])}):\n    {body}"
        exec(source, scope := {})  # noqa: S102 (this file wrote it)
        notes = [
            f"# {name}: {x.kind} {x.features}" for name, (x, _) in operands.items()
        ]
        layer = Layer(
            "\n".join([title, *notes, source]),
            scope["layer"],
            [operand for operand, _ in operands.values()],
            tuple(kind for kind, _ in maps.values()),
        )
        arrays, maps = ([x for _, x in xs.values()] for xs in (operands, maps))
        return Problem(layer, self.edges, arrays, maps)


def random_fold(seed, graph=None, dtype=None):
    """A `Problem`. `graph` is a key of GRAPHS; the seed chooses what is not given."""
    rng = np.random.default_rng(seed)
    small = [name for name in GRAPHS if "hub" not in name]
    drawn_graph = rng.choice([*GRAPHS, *small])
    drawn_dtype = rng.choice(["float32", "float64"] * 3 + [*HALVES])
    graph, dtype = graph or str(drawn_graph), dtype or str(drawn_dtype)
    title = f"random_fold({seed}, {graph!r}, {dtype!r})"
    return Writer(rng, GRAPHS[graph], dtype).write(title)
