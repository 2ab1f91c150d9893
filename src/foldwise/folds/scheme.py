"""What a resampling scheme is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.data.sample import Sample
from foldwise.data.strata import generator
from foldwise.folds.splits import Method, Resamples, Split

_FOLDS = 2


@dataclass(frozen=True)
class Scheme:
    """A way to split rows. Nothing is drawn until it meets a sample and a seed."""

    name: str
    _draw: Callable[[Sample, np.random.Generator], Iterable[Split]]
    method: Method = "mean"
    out_of_bag: bool = False
    # Whether it can be drawn again on other rows, as nested resampling needs.
    reusable: bool = True

    def __repr__(self) -> str:
        return f"<folds: {self.name}>"

    def draw(self, sample: Sample, seed: int) -> Resamples:
        """The splits of a sample."""
        splits = tuple(self._draw(sample, generator(seed, _FOLDS)))
        one_row_each = all(len(split.held_out) == 1 for split in splits)
        method = "pooled" if one_row_each and self.method == "mean" else self.method
        return Resamples(self.name, len(sample), splits, method, self.out_of_bag)


def by_fold(fold: Array, first_id: int = 0, repeat: int = 0) -> list[Split]:
    """A split for each fold number."""
    order = np.argsort(fold, kind="stable")
    parts = np.split(order, np.flatnonzero(fold[order][1:] != fold[order][:-1]) + 1)
    return [Split(first_id + i, repeat, rows) for i, rows in enumerate(parts)]
