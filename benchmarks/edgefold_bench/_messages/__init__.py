"""The messages of published layers, written with `ef.fold` and timed against peers."""
