"""The benchmarks of fused attention: its speed against DGL and PyG, and its memory."""
