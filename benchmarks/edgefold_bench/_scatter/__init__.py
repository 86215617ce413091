"""`edgefold.scatter` against torch_scatter."""
