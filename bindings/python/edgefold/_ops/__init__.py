"""The public ops: from a caller's arguments to a Function."""
