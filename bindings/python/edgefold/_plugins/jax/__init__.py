"""JAX's plugin."""
