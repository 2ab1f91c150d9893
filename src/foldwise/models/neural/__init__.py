"""A neural network for tables."""

from foldwise.models.neural.net import neural_net

__all__ = ["neural_net"]
