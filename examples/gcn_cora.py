"""Trains Kipf and Welling's GCN on Cora's public split, where they report 81.5%.

    python examples/gcn_cora.py --data DIR

DIR/planetoid/Cora/raw must hold the `ind.cora.*` files from the `data` folder of
https://github.com/kimiyoung/planetoid (Yang, Cohen and Salakhutdinov 2016).
"""

import argparse
import os
import pickle
import statistics
from pathlib import Path

from gcn import train_and_test
from planetoid import read_cora

SEEDS = range(5)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("EDGEFOLD_DATA") or None,
        metavar="DIR",
        help="the data folder (default: $EDGEFOLD_DATA)",
    )
    folder = parser.parse_args().data
    where = (
        "DIR/planetoid/Cora/raw must hold the ind.cora.* files from the data folder of "
        "https://github.com/kimiyoung/planetoid"
    )
    if folder is None:
        parser.error(f"give --data DIR or set $EDGEFOLD_DATA\n{where}")
    try:
        cora = read_cora(folder / "planetoid" / "Cora" / "raw")
    except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
        parser.error(f"cannot read Cora: {error}\n{where}")

    print(f"Cora: {len(cora.labels):,} nodes, {len(cora.src):,} edges")
    accuracies = []
    for seed in SEEDS:
        accuracies.append(train_and_test(cora, seed))
        print(f"seed {seed}: test accuracy {accuracies[-1]:.1%}", flush=True)
    print(
        f"mean test accuracy over {len(SEEDS)} seeds: {statistics.mean(accuracies):.2%} "
        f"(standard deviation {statistics.stdev(accuracies):.2%})"
    )


if __name__ == "__main__":
    main()
