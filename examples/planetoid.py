"""Reads Cora and its public split from the Planetoid files.

The data is from Yang, Cohen and Salakhutdinov (2016), after Sen et al. (2008). Get the
eight `ind.cora.*` files from the `data` folder of https://github.com/kimiyoung/planetoid.
"""

import collections
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

VALIDATION_NODES = 500

Ids = NDArray[np.int64]


@dataclass(frozen=True)
class Citations:
    """Papers to classify by their words and citations, in NumPy for any framework."""

    src: Ids  # (edges,), with both directions of each edge and no self-loops
    dst: Ids  # (edges,)
    features: NDArray[np.float32]  # (nodes, words), mostly zeros; each row sums to 1
    labels: Ids  # (nodes,)
    train: Ids  # the ids of the nodes in each split
    validation: Ids
    test: Ids


def read_cora(folder: Path) -> Citations:
    """Nothing is written to `folder`."""

    def load(part: str) -> Any:
        with (folder / f"ind.cora.{part}").open("rb") as file:
            return _PlanetoidUnpickler(file, encoding="latin1").load()

    # `allx` and `ally` hold the first nodes in order; `tx` and `ty` hold the test
    # nodes, in the order of `test.index`.
    test = np.loadtxt(folder / "ind.cora.test.index", dtype=np.int64)
    features = np.concatenate([load("allx").to_dense(), load("tx").to_dense()])
    labels = np.vstack([load("ally"), load("ty")]).argmax(axis=1)
    row_of_node = np.concatenate([np.arange(len(labels) - len(test)), test]).argsort()
    features, labels = features[row_of_node], labels[row_of_node]

    pairs = {(u, v) for u, row in load("graph").items() for v in row if u != v}
    src, dst = np.array(sorted(pairs | {(v, u) for u, v in pairs})).T
    num_train = len(load("y"))
    return Citations(
        src,
        dst,
        features=features / features.sum(axis=1, keepdims=True),
        labels=labels,
        train=np.arange(num_train),
        validation=np.arange(num_train, num_train + VALIDATION_NODES),
        test=test,
    )


class _CsrMatrix:
    """Takes the fields of a pickled SciPy matrix, so that SciPy is not needed."""

    _shape: tuple[int, int]
    indptr: Any
    indices: Any
    data: Any

    def to_dense(self) -> NDArray[np.float32]:
        dense = np.zeros(self._shape, np.float32)
        rows = np.repeat(np.arange(self._shape[0]), np.diff(self.indptr))
        dense[rows, self.indices] = self.data
        return dense


class _PlanetoidUnpickler(pickle.Unpickler):
    """A pickle can call any function it names, so allow only what these files need."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            "__builtin__.list": list,
            "collections.defaultdict": collections.defaultdict,
            "numpy.dtype": np.dtype,
            "numpy.ndarray": np.ndarray,
            # This function is private, and NumPy 2 moved it.
            "numpy.core.multiarray._reconstruct": np.empty(0).__reduce__()[0],
            "scipy.sparse.csr.csr_matrix": _CsrMatrix,
        }
        if f"{module}.{name}" not in allowed:
            raise pickle.UnpicklingError(f"a Planetoid file holds no {module}.{name}")
        return allowed[f"{module}.{name}"]
