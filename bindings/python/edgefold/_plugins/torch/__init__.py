"""PyTorch's plugin."""
