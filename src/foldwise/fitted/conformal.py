"""Ranges for numbers and sets of labels for classes, from the errors on held-out rows.

Both are conformal (Vovk and others 2005): a new row's error is as likely to fall in any one gap
between the sorted held-out errors as in another.
"""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from foldwise.arrays import Array, unique
from foldwise.data.sample import Label, Sample
from foldwise.data.table import Table
from foldwise.errors import FoldwiseError
from foldwise.fitted.new_rows import labelled
from foldwise.fitted.spread import Spread, learn_spread
from foldwise.inference.intervals import effective_trials
from foldwise.io.bounds import require
from foldwise.io.saved import Saved, attributes
from foldwise.metrics.predictions import Predictions
from foldwise.metrics.sums import sketch_places

# With so many, chance moves the coverage of a 90% range by a third of a point.
_MOST_ROWS = 10_000
_MOST_KEPT = 1000
_ROUNDING = 1e-9
# What share of the misses may be below the range, and the level at which that is chosen.
_SHARES_BELOW, _USUAL_LEVEL = (0.5, 0.3, 0.7, 0.1, 0.9), 0.9


class Ranked(NamedTuple):
    """Sorted errors, or some of them, each with the chance that a new row's is lower."""

    errors: Array
    chances: Array

    @classmethod
    def of(cls, errors: Array, rows: Sample, units: Array) -> Ranked:
        order = np.argsort(errors, kind="stable")
        weights = rows.row_weights / len(rows)
        middles = np.empty(len(rows))
        middles[order] = weights[order].cumsum() - weights[order] / 2
        # Heavy rows, and rows that err together, are worth fewer than their number.
        is_extreme = np.abs(middles - 0.5) > 0.4
        by_unit = np.bincount(units, weights * is_extreme), np.bincount(units, weights)
        count = len(unique(rows.rows))
        is_plain = rows.weights is None and len(by_unit[1]) == len(rows)
        worth = count if is_plain else effective_trials(*by_unit, count)
        kept = order[sketch_places(len(rows), _MOST_KEPT)]
        chances = 0.5 + (middles[kept] - 0.5) * worth / (worth + 1)
        return cls(errors[kept], np.clip(chances, 1 / (worth + 1), worth / (worth + 1)))

    def at_least(self, chance: float) -> float:
        return float(self.errors[np.searchsorted(self.chances, chance - _ROUNDING)])

    def around(self, level: float, share_below: float) -> tuple[float, float]:
        """The ends between which an error falls with at least this chance."""
        start = np.clip((1 - level) * share_below, self.chances[0], self.chances[-1] - level)
        low = self.errors[np.searchsorted(self.chances, start + _ROUNDING) - 1]
        return float(low), self.at_least(start + level)

    @classmethod
    def from_saved(cls, saved: Saved) -> Ranked:
        ranked = cls(**saved)
        require(len(ranked.errors) == len(ranked.chances) > 0, "the held-out errors")
        require(np.diff(ranked, axis=1) >= 0, "the held-out errors")
        return ranked


@dataclass(frozen=True)
class Ranges:
    """`ranked` has the errors in units of the `spread`."""

    ranked: Ranked
    spread: Spread
    share_below: float
    never_negative: bool

    @classmethod
    def learn(cls, rows: Sample, predicted: Array, units: Array) -> Self:
        spread, scaled = learn_spread(rows, predicted, units)
        ranked = Ranked.of(scaled, rows, units)
        ranges = cls(ranked, spread, share_below=0.5, never_negative=False)
        return replace(ranges, share_below=ranges._narrowest_share())

    @property
    def highest_level(self) -> float:
        return float(self.ranked.chances[-1] - self.ranked.chances[0])

    def columns(
        self, x: Table, predictions: Predictions, level: float, labels: tuple[Label, ...]
    ) -> dict[str, pl.Series]:
        predicted = predictions.response[0]
        spread, least = self.spread.of(x, predicted), 0.0 if self.never_negative else -np.inf
        ends = zip(("low", "high"), self.ranked.around(level, self.share_below), strict=True)
        return {name: pl.Series(np.maximum(predicted + end * spread, least)) for name, end in ends}

    def _narrowest_share(self) -> float:
        """Misses fall equally on both sides, unless another way is narrower by more than luck."""
        if self.highest_level < _USUAL_LEVEL:
            return 0.5
        luck = 2 * math.sqrt(self.ranked.chances[0] / (1 - _USUAL_LEVEL))

        def width(share: float) -> float:
            low, high = self.ranked.around(_USUAL_LEVEL, share)
            return (high - low) * (1 + luck * abs(share - 0.5))

        return min(_SHARES_BELOW, key=width)

    def to_saved(self) -> Saved:
        parts = {"ranked": self.ranked._asdict(), "spread": self.spread.to_saved()}
        return attributes(self) | parts

    @classmethod
    def from_saved(cls, saved: Saved) -> Self:
        return cls(
            ranked=Ranked.from_saved(saved["ranked"]),
            spread=Spread.from_saved(saved["spread"]),
            share_below=float(saved["share_below"]),
            never_negative=saved["never_negative"],
        )


@dataclass(frozen=True)
class LabelSets:
    """`ranked` has how far each true label's score trailed the best of the others."""

    ranked: Ranked
    positive: int
    even: float  # of two classes, the score at which neither is ahead

    @classmethod
    def learn(cls, rows: Sample, score: Array, even: float, units: Array) -> Self:
        gaps = _gaps(score, rows.positive, even)[np.arange(len(rows)), rows.y]
        return cls(Ranked.of(gaps, rows, units), rows.positive, even)

    @property
    def highest_level(self) -> float:
        return float(self.ranked.chances[-1])

    def columns(
        self, x: Table, predictions: Predictions, level: float, labels: tuple[Label, ...]
    ) -> dict[str, pl.Series]:
        assert predictions.score is not None
        gaps = _gaps(predictions.score[0], self.positive, self.even)
        likeliest_first = labelled(np.argsort(gaps, kind="stable").ravel(), labels)
        ordered = likeliest_first.reshape((-1, len(labels))).arr.to_list()
        sets = pl.DataFrame(
            {"possible": ordered, "size": (gaps <= self.ranked.at_least(level)).sum(1)}
        )
        possible = sets.select(pl.col("possible").list.head(pl.col("size")))
        # With no rows, some versions of polars lose the labels' type.
        return possible.cast(pl.List(likeliest_first.dtype)).to_dict()

    def to_saved(self) -> Saved:
        return attributes(self) | {"ranked": self.ranked._asdict()}

    @classmethod
    def from_saved(cls, saved: Saved) -> Self:
        return cls(Ranked.from_saved(saved["ranked"]), saved["positive"], float(saved["even"]))


type Conformal = Ranges | LabelSets


def _gaps(score: Array, positive: int, even: float) -> Array:
    if score.ndim == 1:
        score = np.outer(score - even, [-1, 1] if positive else [1, -1])
    second, first = np.split(np.partition(score, -2, axis=1)[:, -2:], 2, axis=1)
    return np.where(score == first, second, first) - score


def learn_conformal(
    sample: Sample, held_out: Array, predictions: Predictions, units: Array
) -> Conformal | None:
    """From the predictions of the `held_out` rows. Labels alone are too little to build sets on."""
    if len(held_out) > _MOST_ROWS:
        some = np.sort(np.random.default_rng(0).choice(len(held_out), _MOST_ROWS, replace=False))
        held_out, predictions, units = held_out[some], predictions.rows(some), units[some]
    rows, units = sample.take(held_out), np.unique(units, return_inverse=True)[1]
    if not rows.classes:
        ranges = Ranges.learn(rows, predictions.response[0], units)
        return replace(ranges, never_negative=bool(sample.y.min() >= 0))
    if (score := predictions.score) is None:
        return None
    is_probability = predictions.probability is not None and np.array_equal(
        score, predictions.probability
    )
    return LabelSets.learn(rows, score[0], 0.5 if is_probability else 0.0, units)


def check_level(conformal: Conformal, level: object) -> None:
    """Refuse a level that is none, or that there are too few held-out rows for."""
    if isinstance(level, bool) or not isinstance(level, Real) or not 0 < float(level) < 1:
        raise FoldwiseError(f"An interval's level is between 0 and 1, such as 0.9; not {level!r}.")
    highest = conformal.highest_level
    if float(level) > highest + _ROUNDING / 2:
        places = max(2, -math.floor(math.log10(1 - highest)))
        offered = math.floor((highest + _ROUNDING / 2) * 10**places) / 10**places
        way = f"The highest level on offer is {offered:g}. Ask for that, or tune"
        raise FoldwiseError(
            f"The study held out too few independent rows for an interval of {level}. "
            f"{way if offered else 'Tune'} on more rows or groups."
        )
