"""Naive Bayes, for numbers and categories together."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self, TypedDict

import numpy as np

from foldwise.arrays import Array, Settings, blanks_as_zeros
from foldwise.components import Parameter, Run, Spec, Tunable
from foldwise.data.sample import Label, Sample
from foldwise.data.table import Column, Table
from foldwise.data.target import label_names
from foldwise.metrics.sums import ratio
from foldwise.models.family import Details, Family, Grid, Outputs, registered
from foldwise.models.shares import softmax

# The share given to a level that a class never had, and the least sd as a share of the column's.
_FLOOR = 1e-3


class Distributions(TypedDict):
    """Each array has a row for each class."""

    priors: Array
    means: Array
    spreads: Array
    counts: list[Array]  # of each category's levels
    columns: list[list[object]]  # as `Column.to_json` gives them
    laplace: float


class NaiveBayes(Family[Distributions]):
    """Each column is independent within a class: normal if numeric. A blank is skipped.

    Args:
        laplace: Added to the count of every level in every class.
    """

    name = "naive_bayes"
    tasks = ("classification",)
    parameters = (Parameter("laplace", 0.0, "real", low=0, log=True, simpler="higher"),)
    brief_below = 150_000
    answers_blanks = True
    shared = frozenset({"laplace"})

    if TYPE_CHECKING:

        def __call__(self, laplace: Tunable[float] = ...) -> Spec[Self]: ...

    def default_space(self, sample: Sample) -> Grid:
        return {"laplace": [0.0, 1.0, 4.0]} if sample.x.categorical.any() else {}

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[Distributions]:
        x, values, weights = sample.x, sample.x.values, sample.row_weights
        members = (sample.y == np.arange(sample.classes)[:, None]) * weights
        counts = [
            _level_counts(values[:, j], len(x.columns[j].levels), sample, weights)
            for j in np.flatnonzero(x.categorical)
        ]
        means, spreads = _normals(
            values[:, ~x.categorical] if counts else values, members, sample.y
        )
        state = Distributions(
            priors=members.sum(1) / len(sample),
            means=means,
            spreads=spreads,
            counts=counts,
            columns=[column.to_json() for column in x.columns] if run.kept else [],
            laplace=0.0,
        )
        return [state | {"laplace": setting["laplace"]} for setting in settings]

    def predict(self, states: Sequence[Distributions], x: Table, run: Run) -> Outputs:
        first, values = states[0], x.values
        numbers = values[:, ~x.categorical] if first["counts"] else values
        with np.errstate(divide="ignore"):
            common = np.log(first["priors"])[:, None] - _costs(numbers, first)
        scores = np.array([common] * len(states))
        for j, counts in zip(np.flatnonzero(x.categorical), first["counts"], strict=True):
            known = np.nan_to_num(values[:, j], nan=counts.shape[1]).astype(np.intp)
            for score, state in zip(scores, states, strict=True):
                shares = _shares(counts, state["laplace"])
                evidence = np.log(np.where(shares > 0, shares, _FLOOR)) * counts.any(0)
                score += np.column_stack([evidence, np.zeros(len(counts))])[:, known]
        return Outputs(softmax(scores, axis=1).transpose(0, 2, 1))

    def details(self, state: Distributions, labels: Sequence[Label]) -> Details:
        names = label_names(labels)
        columns = [Column.from_json(fields) for fields in state["columns"]]
        numeric = [column.name for column in columns if column.kind != "category"]
        levels = [f"{column.name}={level}" for column in columns for level in column.levels]
        shares = np.hstack(
            [np.empty((len(names), 0)), *(_shares(c, state["laplace"]) for c in state["counts"])]
        )
        tables = {
            "means": (numeric, state["means"]),
            "standard_deviations": (numeric, state["spreads"]),
            "level_shares": (levels, shares),
        }
        by_class = {
            key: {"term": terms, **dict(zip(names, rows.tolist(), strict=True))}
            for key, (terms, rows) in tables.items()
            if terms
        }
        return {"priors": {"class": list(labels), "prior": state["priors"].tolist()}, **by_class}


def _costs(numbers: Array, state: Distributions) -> Array:
    """Classes by rows: minus the log of the normal densities, up to a constant.

    The squares are expanded into products. The floor under the spreads keeps that precise.
    """
    centre, unit = state["priors"] @ state["means"], state["spreads"].max(0)
    means, spreads = (state["means"] - centre) / unit, state["spreads"] / unit
    z = numbers - centre
    z /= unit
    # A constant column has NaN throughout, and a blank has it in `z`.
    means, precisions, logs = np.nan_to_num([means, spreads**-2.0 / 2, np.log(spreads)])
    constants = precisions * means**2 + logs
    if np.isnan(z.sum()):
        z, fixed = blanks_as_zeros(z), constants @ (z == z).T
    else:
        fixed = constants.sum(1, keepdims=True)
    return np.asarray(fixed - 2 * precisions * means @ z.T + precisions @ (z * z).T)


def _level_counts(codes: Array, levels: int, sample: Sample, weights: Array) -> Array:
    places = sample.y * (levels + 1) + np.nan_to_num(codes, nan=levels).astype(np.intp)
    counts = np.bincount(places, weights, sample.classes * (levels + 1))
    return counts.reshape(sample.classes, -1)[:, :-1]


def _shares(counts: Array, laplace: float) -> Array:
    """Only the levels that training had are smoothed."""
    smoothed = counts + laplace * counts.any(0)
    return np.nan_to_num(ratio(smoothed, smoothed.sum(1, keepdims=True)))


def _normals(numbers: Array, members: Array, y: Array) -> tuple[Array, Array]:
    """Each class's means and sds. A class with too few values borrows those of all the rows."""
    totals, squared = members.sum(1, keepdims=True), (members**2).sum(1, keepdims=True)
    sums, blank = members @ numbers, None
    if np.isnan(sums).any():
        blank, numbers = np.isnan(numbers), blanks_as_zeros(numbers)
        totals, squared, sums = members @ ~blank, members**2 @ ~blank, members @ numbers
    totals = np.broadcast_to(totals, sums.shape)
    overall = ratio(sums.sum(0), totals.sum(0))
    means = np.where(totals > 0, ratio(sums, totals), overall)
    gaps = means.take(y, 0)
    gaps -= numbers
    gaps *= gaps
    squares = members @ (gaps if blank is None else gaps * ~blank)
    whole = np.sqrt(ratio((squares + totals * (means - overall) ** 2).sum(0), totals.sum(0)))
    freedom = totals - ratio(squared, totals)
    spreads = np.where(freedom > 1e-9, np.sqrt(np.abs(ratio(squares, freedom))), whole)
    # A constant column says nothing, and NaN makes prediction skip it.
    varies = whole > 1e-12 * np.abs(overall)
    return means, np.where(varies, np.maximum(spreads, _FLOOR * whole), np.nan)


naive_bayes = registered(NaiveBayes())
