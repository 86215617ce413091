"""Unchanged PyG models under `edgefold.pyg.enable()`, timed against PyG's own forms."""
