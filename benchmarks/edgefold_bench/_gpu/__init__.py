"""How a cell is checked and timed on a GPU. These modules import PyTorch."""
