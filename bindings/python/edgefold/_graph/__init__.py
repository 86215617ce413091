"""The Graph, and reading one from a file."""
