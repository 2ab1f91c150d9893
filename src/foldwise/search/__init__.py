"""Searches propose candidates and rules choose among them. Neither fits anything."""

from foldwise.search.bayesian import bayes
from foldwise.search.racing import race
from foldwise.search.strategies import Search, grid, random

__all__ = ["Search", "bayes", "grid", "race", "random"]
