"""Any table as bounded, centred inputs, for the models that fit a smooth function of them."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.steps.supervised import LevelMeans, target_encode

# The smooth models count their work in operations of BLAS, in single precision.
OPERATIONS_IN_A_NANOSECOND = 50
# A z-score bends towards this limit, so that a far value has a bounded effect.
_LIMIT = 3.0
_PIECE_HEIGHT = 0.5
_MOST_LEVELS = 48
_MOST_INDICATORS = 1000
_MOST_CLASSES_FOR_MEANS = 16
# The coding is learned from no more of the table than this.
_MOST_ROWS = 20_000
_MOST_CELLS = 4_000_000


class Pieces(TypedDict):
    """Ramps, each of which rises from 0 to 1 between two quantiles of a column."""

    columns: Array
    starts: Array
    slopes: Array


class Indicators(TypedDict):
    """The levels that have an input of their own, in the order of their columns."""

    columns: Array
    levels: Array
    shares: Array


class Coding(TypedDict):
    """How a row becomes inputs. Its columns are the table's, and then the levels' target means."""

    many_levelled: Array
    level_means: LevelMeans | None
    sources: Array  # the table's column behind each of the coding's
    medians: Array
    factors: Array
    numbers: Array
    pieces: Pieces
    flagged: Array
    indicators: Indicators
    centres: Array


@dataclass(frozen=True)
class Inputs:
    """The training rows, coded on demand so that a large table is never copied."""

    coding: Coding
    x: Table
    level_means: Array  # each row's comes from other rows

    @classmethod
    def learn(cls, sample: Sample, pieces: int, run: Run) -> Inputs:
        """Learn a coding in which each number has up to this many linear pieces."""
        x = sample.x
        most = min(_MOST_ROWS, max(_MOST_CELLS // len(x.columns), 500))
        rows = np.sort(np.random.default_rng(run.seed).permutation(len(x))[:most])
        values = x.take(rows).values
        many_levelled = _many_levelled(sample, values)
        state, means = None, np.empty((len(x), 0))
        if len(many_levelled):
            categories = sample.with_x(x.select(many_levelled))
            state, encoded = target_encode.fit(categories, target_encode.choose().settings, run)
            means = encoded.x.values
        run.check_stop()
        behind_means = np.repeat(many_levelled, means.shape[1] // max(len(many_levelled), 1))
        categorical = np.r_[x.categorical, np.zeros(means.shape[1], bool)]
        values = np.hstack([values, means[rows]])
        blank = np.isnan(values)
        medians, factors = _location_and_scale(values)
        numbers = np.flatnonzero(~categorical & (factors > 0))
        coding = Coding(
            many_levelled=many_levelled,
            level_means=state,
            sources=np.r_[np.arange(len(x.columns)), behind_means],
            medians=medians,
            factors=factors,
            numbers=numbers,
            pieces=_learn_pieces(_z_scores(values, medians, factors), numbers, pieces),
            flagged=np.flatnonzero(~categorical & blank.any(0) & ~blank.all(0)),
            indicators=_learn_indicators(values, np.flatnonzero(categorical)),
            centres=np.zeros(1, np.float32),
        )
        run.check_stop()
        coding["centres"] = _code(coding, values[:: 1 + len(values) // 4000]).mean(0)
        return cls(coding, x, means)

    @property
    def width(self) -> int:
        return len(self.coding["centres"])

    def take(self, rows: Array) -> Array:
        return _code(self.coding, np.hstack([self.x.take(rows).values, self.level_means[rows]]))


def inputs_of(coding: Coding, x: Table) -> Array:
    """The inputs of new rows, in single precision."""
    values = x.values
    if coding["level_means"] is not None:
        means = target_encode.transform(coding["level_means"], x.select(coding["many_levelled"]))
        values = np.hstack([values, means.values])
    return _code(coding, values)


def input_sources(coding: Coding) -> Array:
    """The table's column that each input was made from."""
    columns = np.r_[
        coding["numbers"],
        coding["pieces"]["columns"],
        coding["flagged"],
        coding["indicators"]["columns"],
    ]
    return coding["sources"][columns]


def in_blocks(x: Table, width: int) -> list[Table]:
    """The rows in parts whose work, at this many cells for a row, stays in the cache."""
    step = max(64, (1 << 18) // max(width, 1))
    starts = range(0, max(len(x), 1), step)
    return [x.take(np.arange(start, min(start + step, len(x)))) for start in starts]


def _code(coding: Coding, values: Array) -> Array:
    z, pieces = _z_scores(values, coding["medians"], coding["factors"]), coding["pieces"]
    numbers = z.take(coding["numbers"], 1)
    numbers /= np.sqrt(1 + (numbers / _LIMIT) ** 2)
    ramps = z.take(pieces["columns"], 1)
    ramps -= pieces["starts"]
    ramps *= pieces["slopes"]
    ramps.clip(0, _PIECE_HEIGHT, out=ramps)
    flags = np.isnan(values.take(coding["flagged"], 1))
    inputs = np.hstack([numbers, ramps, flags, _indicate(coding["indicators"], values)])
    inputs -= coding["centres"]
    return inputs


def _z_scores(values: Array, medians: Array, factors: Array) -> Array:
    """A blank stands at the median."""
    with np.errstate(over="ignore", invalid="ignore"):
        z = ((values - medians) * factors).clip(-1e6, 1e6).astype(np.float32)
    z[np.isnan(z)] = 0
    return z


def _indicate(indicators: Indicators, values: Array) -> Array:
    """A level with no indicator, being rare or new, gets each indicator's share in training."""
    columns, starts, owners = np.unique(
        indicators["columns"], return_index=True, return_inverse=True
    )
    matches = _levels(values.take(columns, 1)).take(owners, 1) == indicators["levels"]
    known = np.logical_or.reduceat(matches, starts, axis=1)
    return np.where(known.take(owners, 1), matches, indicators["shares"])


def _levels(values: Array) -> Array:
    """Blank is the level -1."""
    return np.where(np.isnan(values), -1, values).astype(np.int32)


def _many_levelled(sample: Sample, values: Array) -> Array:
    """The categories that indicators cannot cover, and so also enter as the target's means."""
    if sample.classes > _MOST_CLASSES_FOR_MEANS:
        return np.empty(0, np.intp)
    columns = np.flatnonzero(sample.x.categorical)
    return columns[[len(np.unique(values[:, j])) > _MOST_LEVELS for j in columns]]


def _location_and_scale(values: Array) -> tuple[Array, Array]:
    """Each column's median, and 1 over its spread, which a few far values do not inflate."""
    ordered = np.sort(values, axis=0)
    last = np.maximum((~np.isnan(values)).sum(0) - 1, 0)
    places = np.rint(np.outer([0.01, 0.5, 0.99], last)).astype(np.intp)
    low, medians, high = np.nan_to_num(np.take_along_axis(ordered, places, 0))
    trimmed = np.where(low < high, ordered.clip(low, high), ordered)
    deviations = np.nan_to_num(trimmed - medians)
    # In units of the largest, no square overflows.
    largest = np.abs(deviations).max(0)
    varies = largest > 1e-12 * np.abs(medians) + 1e-300
    factors = np.zeros(len(medians))
    factors[varies] = 1 / (deviations[:, varies] / largest[varies]).std(0) / largest[varies]
    return medians, factors


def _learn_pieces(z: Array, numbers: Array, pieces: int) -> Pieces:
    places = np.rint(np.linspace(0, len(z) - 1, pieces + 1)).astype(np.intp)
    knots = np.sort(z.T[numbers], axis=1)[:, places]
    widths = np.diff(knots, axis=1)
    kept = widths > 1e-12
    # One piece alone would say no more than the z-score.
    kept &= kept.sum(1, keepdims=True) > 1
    return Pieces(
        columns=numbers[np.nonzero(kept)[0]],
        starts=knots[:, :-1][kept],
        slopes=_PIECE_HEIGHT / widths[kept],
    )


def _learn_indicators(values: Array, categories: Array) -> Indicators:
    most = min(_MOST_LEVELS, max(_MOST_INDICATORS // max(len(categories), 1), 4))
    columns: list[int] = []
    levels: list[int] = []
    shares: list[float] = []
    for j in categories:
        seen, counts = np.unique(_levels(values[:, j]), return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:most]
        commonest = commonest[(counts[commonest] > 1) & (len(seen) > 1)]
        columns += [j] * len(commonest)
        levels += seen[commonest].tolist()
        shares += (counts[commonest] / len(values)).tolist()
    return Indicators(
        columns=np.array(columns, np.intp),
        levels=np.array(levels, np.int32),
        shares=np.array(shares, np.float32),
    )
