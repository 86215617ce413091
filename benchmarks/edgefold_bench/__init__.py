"""The `edgefold-bench` command. Its flags and its JSON are public; its modules are not."""
