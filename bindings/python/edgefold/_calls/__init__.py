"""Calls: one use of an op, on its way to a framework's plugin."""
