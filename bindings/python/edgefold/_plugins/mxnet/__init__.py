"""MXNet's plugin."""
