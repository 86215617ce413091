"""Trains Kipf and Welling's GCN on Cora's public split, where they report 81.5%.

python examples/gcn_cora.py --data DIR
"""

import cora
from gcn import train_and_test
from training import Dataset

if __name__ == "__main__":
    cora.main(
        __doc__, lambda data, seed: train_and_test(Dataset.from_numpy(data), seed)
    )
