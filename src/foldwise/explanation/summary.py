"""What a model keeps of its training columns: a histogram of each, and how they go together.

The cells of a category are its levels, then unknown, then blank. Those of a number are the gaps
between its edges and the edges themselves, in order, then blank: so a common value has its own.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from foldwise.arrays import Array, unique
from foldwise.data.sample import Sample
from foldwise.data.table import Column
from foldwise.metrics.draws import units_of

QUANTILES = 32
_EDGE_SHARES = np.r_[0, (np.arange(QUANTILES) + 0.5) / QUANTILES, 1]
_NUMBER_CELLS = 2 * len(_EDGE_SHARES) + 2
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 2000, 10_000, 400_000
_FACTORS, _ROWS_FOR_FACTORS, _ROWS_PER_FACTOR = 8, 500, 10
_COMMON_LEVELS = 8


class Units(TypedDict):
    """The groups, or blocks of time, within which rows may be alike."""

    size: float  # how many rows share the average row's unit
    overlap: float  # the chance that two rows share one


class Summary(TypedDict):
    """It describes at most 10,000 rows, drawn at random. Arrays have a column on the first axis."""

    rows: int
    edges: Array  # the least value, evenly spaced quantiles, and the greatest
    cells: Array  # how many each column has
    counts: Array  # the rows in each cell, column after column
    weights: Array | None  # and their weight
    weighted_rows: float  # Kish's effective number of rows
    heaviest: float  # the greatest weight over the mean
    novel: Array  # a high estimate of how many in as many further rows would have a new level
    likeness: Array  # a high estimate of the correlation between two rows of a unit
    units: Units
    loadings: Array  # a few factors of the columns' rank correlations


class Histogram(NamedTuple):
    """One column of a summary."""

    edges: Array | None  # None for a category
    shares: Array
    weighted: Array

    def cells_of(self, values: Array) -> Array:
        return _cells_of(values, self.edges, len(self.shares))

    def quantiles(self, shares: Array) -> Array:
        """Values that occurred, at these shares of the weight of those that are not blank."""
        assert self.edges is not None
        return self.edges[1 + (shares * QUANTILES).astype(np.intp)]


def histograms(summary: Summary, columns: Sequence[Column]) -> list[Histogram]:
    counts, ends = summary["counts"], np.cumsum(summary["cells"])[:-1]
    parts = columns, summary["edges"], np.split(counts, ends), np.split(_masses(summary), ends)
    return [
        Histogram(None if column.kind == "category" else edges, own / own.sum(), by / by.sum())
        for column, edges, own, by in zip(*parts, strict=True)
    ]


def is_free_text(column: Column) -> bool:
    """Such a column's codes mean nothing from one table to the next."""
    return column.spelling == "text"


def summarise(sample: Sample) -> Summary:
    """Sum up the predictors, in a time that does not grow with their rows."""
    rng, total, columns = np.random.default_rng(0), len(sample), sample.x.columns
    most = min(max(_MOST_CELLS // len(columns), _FEWEST_ROWS), _MOST_ROWS)
    if total > most:
        sample = sample.take(np.sort(rng.choice(total, most, replace=False)))
    rows, weights = len(sample), None if sample.weights is None else sample.row_weights
    units = units_of(rows, sample.groups, sample.time)
    clustered = units.max() + 1 < rows
    few = _evenly_weighted(rows, weights, rng)

    numeric = ~sample.x.categorical
    edges = np.full((len(columns), len(_EDGE_SHARES)), np.nan)
    sizes = np.array([2 if is_free_text(c) else len(c.levels) + 2 for c in columns])
    sizes[numeric] = _NUMBER_CELLS
    values, cells = sample.x.values.T, np.empty((len(columns), rows), np.intp)
    edges[numeric], cells[numeric] = _edges_and_cells(values[numeric], weights)
    novel, likeness = np.zeros((2, len(columns)))
    for j in np.flatnonzero(~numeric):
        cells[j] = _cells_of(values[j], None, sizes[j])
        novel[j] = 0 if is_free_text(columns[j]) else _novel_rows(cells[j], units, sizes[j])

    starts = np.cumsum(sizes) - sizes
    places = cells + starts[:, None]
    counts = np.bincount(places.ravel(), minlength=sizes.sum())
    masses: Array = counts
    if weights is not None:
        masses = np.bincount(places.ravel(), np.tile(weights, len(columns)), sizes.sum())
    for j in np.arange(len(columns) if clustered else 0):
        traits = _traits(counts[starts[j] :][: sizes[j]], ordered=numeric[j])
        likeness[j] = likeness_within(units, traits[cells[j]])
    ranks = np.empty(len(masses), np.float32)
    for size in unique(sizes):
        alike = starts[sizes == size, None] + np.arange(size)
        ranks[alike] = centred_ranks(masses[alike])
    return {
        "rows": rows,
        "edges": edges,
        "cells": sizes,
        "counts": counts.astype(np.uint16),
        "weights": None if weights is None else masses.astype(np.float32),
        "weighted_rows": float(rows if weights is None else rows**2 / (weights @ weights)),
        "heaviest": 1.0 if weights is None else float(weights.max()),
        "novel": novel,
        "likeness": likeness,
        "units": measure_units(units, total),
        "loadings": _loadings(ranks[places[:, few]], min(_FACTORS, rows // _ROWS_PER_FACTOR), rng),
    }


def made_up_rows(summary: Summary, columns: Sequence[Column], size: int, sets: int = 1) -> Array:
    """Sets of rows, end to end. In each, the columns are spread and go together as in training.

    This is Iman and Conover's method: a column's quantiles, in the order of correlated noise.
    """
    rng, loadings = np.random.default_rng(0), summary["loadings"].astype(float)
    own = np.sqrt(np.maximum(1 - (loadings**2).sum(1), 1e-6))
    noise = rng.normal(size=(sets, size, loadings.shape[1])) @ loadings.T
    noise += own * rng.normal(size=noise.shape)
    values = _spread_as_in(summary, columns, size)
    for j in np.flatnonzero(np.isnan(values[:, -1])):
        noise[..., j][rng.permuted(np.tile(np.isnan(values[j]), (sets, 1)), axis=1)] = np.inf
    rows = np.empty(noise.shape)
    np.put_along_axis(rows, noise.argsort(1), values.T[None], 1)
    return rows.reshape(-1, len(columns))


def _spread_as_in(summary: Summary, columns: Sequence[Column], size: int) -> Array:
    """For each column, so many of its values at even shares of its weight. Blanks come last."""
    masses, ends = _masses(summary), np.cumsum(summary["cells"])
    starts = ends - summary["cells"]
    present = np.rint(size * (1 - masses[ends - 1] / np.add.reduceat(masses, starts)))[:, None]
    shares = (np.arange(size) + 0.5) / np.maximum(present, 1)
    quantile = 1 + (np.minimum(shares, 1) * QUANTILES).astype(np.intp)
    values = np.take_along_axis(summary["edges"], quantile, 1)
    for j, column in enumerate(columns):
        if column.kind == "category":
            below = np.cumsum(masses[starts[j] : ends[j] - 1])
            values[j] = (
                np.nan if is_free_text(column) else below.searchsorted(shares[j] * below[-1])
            )
    return np.where(np.arange(size) < present, values, np.nan)


def _masses(summary: Summary) -> Array:
    return (summary["counts"] if summary["weights"] is None else summary["weights"]).astype(float)


def centred_ranks(masses: Array) -> Array:
    """Each cell's mean rank among what is not blank, from -1/2 to 1/2. A blank is in the middle."""
    total = masses[..., :-1].sum(-1, keepdims=True)
    shares = masses / np.where(total > 0, total, 1)
    ranks = np.cumsum(shares, -1) - shares / 2 - 0.5
    ranks[..., -1] = 0
    return ranks


def measure_units(units: Array, total: int) -> Units:
    """`units` are those of some rows drawn from `total`."""
    sizes = np.bincount(units).astype(float)
    beside = float(sizes @ (sizes - 1)) / len(units)
    return {"size": 1 + beside * total / len(units), "overlap": (beside + 1) / len(units)}


def likeness_within(units: Array, traits: Array) -> float:
    """The highest intraclass correlation of some traits, raised for the doubt of few units."""
    rows, overlap = len(units), measure_units(units, len(units))["overlap"]
    traits = traits[:, np.ptp(traits, axis=0) > 0]
    if not traits.shape[1] or overlap <= 1 / rows:
        return 0.0
    if overlap >= 1:
        return 1.0
    scores = (traits - traits.mean(0)) / (traits.std(0) * rows)
    variance = max((np.bincount(units, own) ** 2).sum() for own in scores.T) / (1 - overlap)
    # About the square of Student's t over the normal quantile, at the levels that drift tests.
    doubt = np.exp(7 / max(1 / overlap - 1, 1))
    return float(np.clip((variance * doubt - 1 / rows) / (overlap - 1 / rows), 0, 1))


def _cells_of(values: Array, edges: Array | None, size: int) -> Array:
    if edges is None:
        cells = np.fmin(values, size - 2).astype(np.intp)
    else:
        cells = edges.searchsorted(values, "left") + edges.searchsorted(values, "right")
    cells[np.isnan(values)] = size - 1
    return cells


def _edges_and_cells(numbers: Array, weights: Array | None) -> tuple[Array, Array]:
    """Of columns of numbers, which are on the first axis."""
    order = np.where(np.isnan(numbers), np.inf, numbers).argsort()
    ordered = np.take_along_axis(numbers, order, 1)
    blank = np.isnan(ordered)
    below = np.cumsum(~blank if weights is None else weights[order] * ~blank, 1, float)
    edges, cells = np.empty((len(numbers), len(_EDGE_SHARES))), np.empty(order.shape, np.intp)
    for j, (own, wanted) in enumerate(zip(ordered, below[:, -1:] * _EDGE_SHARES, strict=True)):
        edges[j] = own[below[j].searchsorted(wanted)]
        cells[j, order[j]] = edges[j].searchsorted(own) + edges[j].searchsorted(own, "right")
    cells[np.isnan(numbers)] = _NUMBER_CELLS - 1
    return edges, cells


def _evenly_weighted(rows: int, weights: Array | None, rng: np.random.Generator) -> Array:
    """A few rows that stand for all of them, and count equally."""
    if weights is None and rows <= _ROWS_FOR_FACTORS:
        return np.arange(rows)
    return rng.choice(rows, _ROWS_FOR_FACTORS, p=None if weights is None else weights / rows)


def _novel_rows(cells: Array, units: Array, size: int) -> float:
    """Good and Turing's count of the rows whose level is in one unit alone, with a margin."""
    holders = np.bincount(unique(units * size + cells) % size, minlength=size)[:-1]
    counts = np.bincount(cells, minlength=size)[:-1]
    return float(counts[holders == 1].sum() + 2 * np.sqrt((counts[holders == 2] ** 2).sum() / 2))


def _traits(counts: Array, ordered: bool) -> Array:
    """Cells by the things that a unit's rows might share: being blank, low, extreme, of a level."""
    cells = np.arange(len(counts))
    if ordered:
        ranks = centred_ranks(counts)
        return np.column_stack([cells == cells[-1], ranks, abs(ranks), ranks < -0.4, ranks > 0.4])
    commonest = np.argsort(-counts, kind="stable")[:_COMMON_LEVELS]
    return (cells[:, None] == np.append(commonest, cells[-1])).astype(float)


def _loadings(ranks: Array, factors: int, rng: np.random.Generator) -> Array:
    """Columns by factors, from a randomised range finder (Halko and others 2011)."""
    scores = ranks - ranks.mean(1, keepdims=True)
    spreads = np.sqrt(np.einsum("ij,ij->i", scores, scores))
    scores /= np.where(spreads > 1e-4, spreads, np.inf)[:, None]
    directions = rng.normal(size=(len(scores), factors)).astype(np.float32)
    sketch = scores.T @ (scores @ (scores.T @ directions))
    return scores @ np.linalg.qr(sketch.astype(float))[0].astype(np.float32)
