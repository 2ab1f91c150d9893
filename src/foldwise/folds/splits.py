"""Splits are data: positions, drawn once and kept with the result."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from foldwise.arrays import Array
from foldwise.data.identity import digest

Method = Literal["mean", "pooled", "632", "632+", "optimism"]


@dataclass(frozen=True, eq=False)
class Split:
    """Rows to fit and rows to score, as positions in a sample."""

    id: int
    repeat: int
    held_out: Array
    # None means every row that is not held out, which keeps leave-one-out small.
    fitted: Array | None = None
    also_scored: tuple[Array, ...] = ()

    def fit_rows(self, rows: int) -> Array:
        """The rows to fit, of a sample with this many. A row may come more than once."""
        if self.fitted is not None:
            return self.fitted
        mask = np.ones(rows, bool)
        mask[self.held_out] = False
        return np.flatnonzero(mask)


@dataclass(frozen=True, eq=False)
class Resamples:
    """The splits of a study, and how their scores combine into one."""

    name: str
    rows: int
    splits: tuple[Split, ...]
    method: Method = "mean"
    # The model scores the rows that it was fitted on, each from the parts that did not see it.
    out_of_bag: bool = False

    def __len__(self) -> int:
        return len(self.splits)

    def __iter__(self) -> Iterator[Split]:
        return iter(self.splits)

    @property
    def has_spread(self) -> bool:
        """Whether there are several splits, each with a score of its own."""
        return len(self) > 1 and self.method != "pooled"

    @cached_property
    def apparent(self) -> Split | None:
        """The fit to all rows, scored on all rows, if the method needs it."""
        if self.method in ("mean", "pooled"):
            return None
        everything = np.arange(self.rows)
        return Split(len(self), len(self), everything, everything)

    @cached_property
    def scored_rows(self) -> Array:
        """The held-out rows of every split, end to end."""
        return np.concatenate([split.held_out for split in self.splits])

    @cached_property
    def independent(self) -> float:
        """How many splits' worth of distinct rows are scored: v, however often it is repeated."""
        return len(self) * len(np.unique(self.scored_rows)) / len(self.scored_rows)

    @cached_property
    def held_out_ratio(self) -> float:
        """Held-out rows for each distinct row fitted."""
        fitted = sum(
            self.rows - len(split.held_out)
            if split.fitted is None
            else len(np.unique(split.fitted))
            for split in self.splits
        )
        return len(self.scored_rows) / fitted

    @cached_property
    def fingerprint(self) -> str:
        """Equal only if the same rows are fitted and scored in each split."""
        if self.method == "pooled":
            return digest(self.scored_rows, str(len(self)))
        return digest(*(digest(np.sort(s.fit_rows(self.rows)), np.sort(s.held_out)) for s in self))
