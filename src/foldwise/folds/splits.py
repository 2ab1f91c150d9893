"""Splits are data: positions, drawn once and kept with the result. Those that leak are refused."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from foldwise.arrays import Array, unique
from foldwise.data.sample import Sample, digest
from foldwise.errors import FoldwiseError
from foldwise.io.bounds import require, within
from foldwise.io.saved import Saved, attributes

type Method = Literal["mean", "pooled", "632", "632+", "optimism"]
# Two folds then fit three rows and score three.
_FEWEST_ROWS = 6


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
    def is_pooled(self) -> bool:
        """Whether a metric is taken once, on the predictions of all the splits together."""
        return self.method == "pooled"

    @property
    def has_spread(self) -> bool:
        """Whether there are several splits, each with a score of its own."""
        return len(self) > 1 and not self.is_pooled

    @property
    def is_plain(self) -> bool:
        """Whether the score is just the mean of the splits' scores on rows that no fit saw."""
        return self.method == "mean" and not self.out_of_bag

    @cached_property
    def apparent(self) -> Split | None:
        """The fit to all rows, scored on all rows, if the method needs it."""
        if self.is_pooled or self.method == "mean":
            return None
        everything = np.arange(self.rows)
        return Split(len(self), len(self), everything, everything)

    @cached_property
    def scored_rows(self) -> Array:
        """The held-out rows of every split, end to end."""
        return np.concatenate([split.held_out for split in self.splits])

    @cached_property
    def is_partition(self) -> bool:
        """Whether the splits are folds: each row is held out by exactly one."""
        whole = len(self.scored_rows) == self.rows and not self.out_of_bag
        return whole and len(self) > 1 and bool(np.bincount(self.scored_rows).max() == 1)

    @cached_property
    def independent(self) -> float:
        """How many splits' worth of distinct rows are scored: v, however often it is repeated."""
        return len(self) * len(unique(self.scored_rows)) / len(self.scored_rows)

    @property
    def held_out_ratio(self) -> float:
        """Held-out rows for each distinct row fitted."""
        return len(self.scored_rows) / len(self) / self.mean_fitted

    @cached_property
    def mean_fitted(self) -> float:
        """How many distinct rows a split fits, on average."""
        fitted = sum(
            self.rows - len(split.held_out)
            if split.fitted is None
            else np.count_nonzero(np.bincount(split.fitted))
            for split in self.splits
        )
        return fitted / len(self)

    @cached_property
    def fingerprint(self) -> str:
        """Of each split's fitted and scored rows; if pooled, of the scored rows and the count."""
        if self.is_pooled:
            return digest(self.scored_rows, str(len(self)))
        return digest(*(digest(np.sort(s.fit_rows(self.rows)), np.sort(s.held_out)) for s in self))

    def to_saved(self) -> Saved:
        splits = self.splits
        return attributes(self) | {
            "splits": {
                "repeats": np.array([split.repeat for split in splits]),
                "held_out": _joined([split.held_out for split in splits]),
                # No rows stands for all those not held out.
                "fitted": _joined(
                    [s.held_out[:0] if s.fitted is None else s.fitted for s in splits]
                ),
                "also_scored": [
                    _joined(rows) for rows in zip(*(s.also_scored for s in splits), strict=True)
                ],
            }
        }

    @classmethod
    def from_saved(cls, saved: Saved) -> Resamples:
        own = saved["splits"]
        sets = [own["held_out"], own["fitted"], *own["also_scored"]]
        columns = zip(
            own["repeats"].tolist(), *(_parted(s, saved["rows"]) for s in sets), strict=True
        )
        splits = tuple(
            Split(i, repeat, held_out, fitted if len(fitted) else None, tuple(also))
            for i, (repeat, held_out, fitted, *also) in enumerate(columns)
        )
        return replace(cls(**saved), splits=splits)


def require_enough_rows(sample: Sample) -> None:
    if len(sample) < _FEWEST_ROWS:
        raise FoldwiseError(
            f"The table is too small to tune on: it has {len(sample)} rows, and folds need "
            f"at least {_FEWEST_ROWS}. Add rows, or fit one setting with fw.fit."
        )


def refuse_time(sample: Sample, scheme: str) -> None:
    if sample.time is not None:
        raise FoldwiseError(
            f"{scheme} would train on the future and score the past, and this Dataset has a time. "
            "Use fw.folds.rolling or fw.folds.validation."
        )


def check_splits(splits: list[Split], sample: Sample) -> list[Split]:
    """Check splits that came from the user, and return them."""
    if not splits:
        raise FoldwiseError("There are no splits. Give at least one.")
    for split in splits:
        if problem := _problem(split, sample):
            raise FoldwiseError(f"Split {split.id} {problem}")
    return splits


def _problem(split: Split, sample: Sample) -> str | None:
    n, held_out = len(sample), split.held_out
    for rows in (held_out, split.fitted):
        if (
            rows is not None
            and len(rows)
            and (rows.dtype.kind not in "iu" or not 0 <= rows.min() <= rows.max() < n)
        ):
            return f"has a position that is not a whole number from 0 to {n - 1}. Correct it."
    if not len(held_out) or not len(fit := split.fit_rows(n)):
        return "has no rows to fit, or none to score. Give it some of each."
    if np.bincount(fit, minlength=n)[held_out].any():
        return "scores rows that it also fits. Keep the two apart."
    if sample.groups is not None and np.isin(sample.groups[held_out], sample.groups[fit]).any():
        return (
            "has rows of one group on both sides, so its score would be too good. Use "
            "fw.folds.vfold, or a splitter that keeps groups whole, such as GroupKFold."
        )
    if sample.time is not None and sample.time[fit].max() > sample.time[held_out].min():
        return "fits rows that are later in time than rows it scores. Use fw.folds.rolling."
    return None


def _joined(arrays: Sequence[Array]) -> Saved:
    """Many small arrays as one, since leave-one-out has a split for each row."""
    sizes = np.array([len(array) for array in arrays], np.int64)
    return {"sizes": sizes, "rows": np.concatenate([np.empty(0, np.int64), *arrays])}


def _parted(saved: Saved, rows: int) -> list[Array]:
    require(within(saved["rows"], 0, rows), "a split's row")
    return np.split(saved["rows"], np.cumsum(saved["sizes"])[:-1])
