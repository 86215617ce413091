"""The runs behind the documented figures."""

from pathlib import Path

from .._suite import FORWARD_BACKWARD, MAIN_OPS, MAIN_WIDTHS

# The figures outside the mean take a part of the suite, to save time.
_SUBSET = (
    *("--ops", ",".join(MAIN_OPS), "--widths", ",".join(map(str, MAIN_WIDTHS))),
    *("--passes", FORWARD_BACKWARD),
)
SUBSET_GRAPHS = ("squirrel", "powerlaw-sparse")
EXTRAS = {
    "shuffled": (*_SUBSET, "--edge-order", "shuffled"),
    "bfloat16": (*_SUBSET, "--dtypes", "bfloat16"),
    "one-thread": (*_SUBSET, "--threads", "1"),
    "avx2": (*_SUBSET, "--simd", "AVX2"),
}
_COMMANDS = (
    *("attention", "training", "minibatch", "small-call", "build", "scaling"),
    *("sampling", "sweep", "scatter", "jax", "attention-memory", "messages", "pyg"),
)
# Each part's name, which is also that of its JSON file, and its arguments.
PARTS: dict[str, tuple[str, ...]] = {
    "kernels": (),
    **{name: (name,) for name in _COMMANDS},
    "narrow-heads": ("attention", "--kinds", "gat", "--shapes", "4x5,8x4,2x12,4x24"),
    **EXTRAS,
}
NEED_RECENT_FRAMEWORKS = ("jax", "attention-memory", "messages", "pyg", "sweep")
WITHOUT_DATA = ("small-call", "scaling", "attention-memory", "sweep", "scatter")


def saved_in(folder: Path) -> dict[str, Path]:
    files = {name: folder / f"{name}.json" for name in PARTS}
    return {name: path for name, path in files.items() if path.exists()}
