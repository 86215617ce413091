"""Every op, reducer and broadcast against plain PyTorch, in search of a slow corner."""
