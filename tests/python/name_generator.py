"""Random folds, written straight as names. The parser alone decides what is valid.

So these reach expressions that no Message lowers to, which the planner must survive.
"""

import random
import re

from op_names import foreign, parse

SHAPES = ["()", "(0,)", "(1,)", "(2,)", "(3,)", "(6,)", "(18,)", "(2, 1)", "(2, 3)"]
SHAPES += ["(2, 18)", "(1, 2, 3)", "(1, 3, 2)", "(1, 2, 2)", "(1, 3, 3)", "(2, 1, 1)"]
DOMAINS = ["src", "dst", "edge", "all", "table0"]
TYPES = ["float32"] * 4 + ["float64", "bfloat16"]
FILLERS = {
    "S": SHAPES,
    "D": DOMAINS,
    "R": ["sum", "sum", "mean", "max", "min", "prod", "none"],
    "N": ["0", "0", "1", "1", "2", "-1"],
}
# Each letter of FILLERS stands for one of its entries, and each % for an earlier node.
NODES = """constant N; Mul % %; Mul % %; Add % %; Div % %; AbsorbingMul % %; Neg %; Exp %;
    Where % % %; Maximum % %; Pow % %; reshape S %; broadcast S %; transpose %;
    reduce_features R S %; slice N N N S %; pad N N N S %; concat N % %; concat N %;
    matmul % %; outer % %; surrogate %; surrogate % %; gather %; gather % %; winners %;
    reduce R D D %; reduce R edge dst %; reduce sum D D % %; won %; other_products %;
    other_products % %; dropout 0.5 S %"""
NODES = [node.strip() for node in NODES.split(";")]


def _name(nodes, inputs, outputs, options=""):
    """`outputs` has pairs of a node and its spec."""
    body = "".join(f"{node}; " for node in nodes)
    returned = "".join(f" %{n}" for n, _ in outputs)
    specs = " ".join([*inputs, "->", *[spec for _, spec in outputs]])
    return f"fold{options} {{{body}return{returned}}} {specs}"


def _refusal(op):
    try:
        parse(foreign(op))
    except ValueError as error:
        return str(error)
    return ""


def _grow(rng, nodes, inputs):
    template = rng.choice(NODES)
    for _ in range(25):
        node = re.sub(r"\b[SDRN]\b", lambda m: rng.choice(FILLERS[m[0]]), template)
        recent = lambda _: f"%{int(len(nodes) * rng.random() ** 0.6)}"
        grown = [*nodes, re.sub("%", recent, node)]
        # The parser reaches this output, which is no node, only if all else is valid.
        if "%99" in _refusal(_name(grown, inputs, [(99, "float32[dst]()")])):
            return grown
    return nodes


def _spec_of(rng, nodes, inputs, n):
    specs = [f"{rng.choice(TYPES)}[{d}]{s}" for d in DOMAINS for s in SHAPES]
    for spec in rng.sample(specs, len(specs)):
        if "does not fit" not in _refusal(_name(nodes, inputs, [(n, spec)])):
            return spec
    return None


def _without_unused(nodes, outputs):
    live = {n for n, _ in outputs}
    for n in reversed(range(len(nodes))):
        if n in live:
            live.update(map(int, re.findall(r"%(\d+)", nodes[n])))
    number = {old: new for new, old in enumerate(sorted(live))}
    renumber = lambda match: f"%{number[int(match[1])]}"
    kept = [re.sub(r"%(\d+)", renumber, nodes[n]) for n in sorted(live)]
    return kept, [(number[n], spec) for n, spec in outputs]


def random_op(seed):
    """It is valid, or else None."""
    rng = random.Random(seed)
    shapes = rng.sample(SHAPES, 2)
    inputs = [f"{rng.choice(TYPES)}[{d}]{rng.choice(shapes)}" for d in DOMAINS]
    inputs += [f"map:int64[{rng.choice(DOMAINS[:3])}]()", "seed:int64[all]()"]
    inputs += [f"winners:int32[dst]{shapes[0]}"]
    nodes = [f"input {i}" for i in range(len(inputs))]
    for _ in range(rng.randrange(4, 24)):
        nodes = _grow(rng, nodes, inputs)
    chosen = [len(nodes) - 1, *rng.sample(range(len(nodes)), rng.randrange(3))]
    outputs = [(n, spec) for n in chosen if (spec := _spec_of(rng, nodes, inputs, n))]
    if not outputs:
        return None
    nodes, outputs = _without_unused(nodes, outputs)
    return _name(nodes, inputs, outputs, rng.choice(["", " literal"]) + " saving")
