"""Chainer's plugin."""
