"""Costs around the kernels: small calls, building graphs and growth."""
