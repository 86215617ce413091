"""Neighbour sampling, alone and in a training step, against DGL with its own sampler."""
