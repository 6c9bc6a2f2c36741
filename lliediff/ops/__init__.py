"""Tensor operators that the networks, losses and metrics share."""
