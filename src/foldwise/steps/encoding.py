"""Turn any table into complete numbers. Models that need this ask for it themselves."""

from typing import TypedDict

import numpy as np

from foldwise.arrays import Array, Settings, blanks_as_zeros
from foldwise.components import Run, switch
from foldwise.data.sample import Sample
from foldwise.data.table import Column, Table
from foldwise.limits import require_memory
from foldwise.steps.step import Step

# Rarer levels than these get no indicator, so that the matrix cannot outgrow the table.
MOST_INDICATORS = 200


class Levels(TypedDict):
    """What is known of one category."""

    coded: Array  # the levels that have an indicator
    shares: Array  # each of those levels' share of the training rows
    seen: Array  # for every level, whether training had it


class Encoding(TypedDict):
    scale: bool
    fill: bool
    means: Array
    factors: Array
    flagged: Array  # the numeric columns whose blanks get an indicator
    categories: list[Levels]


def centre_and_scale(
    numbers: Array, scale: bool, weights: Array | None = None
) -> tuple[Array, Array, Array]:
    """Each column's mean, 1 / its sd (0 if it is constant), and whether it has blanks.

    With `scale`, `numbers` is standardised in place. Blanks are left as they are.
    """
    each = np.ones(len(numbers)) if weights is None else weights / weights.mean()
    means = each @ numbers / len(numbers)
    blank = np.isnan(means)
    counts, totals = np.full((2, len(means)), float(len(numbers)))
    if blank.any():
        gappy = numbers if blank.all() else numbers.compress(blank, 1)
        present = (gappy == gappy).astype(float)
        counts[blank] = np.ones(len(gappy)) @ present
        totals[blank] = np.where(counts[blank] > 0, each @ present, 1)
        means[blank] = each @ blanks_as_zeros(gappy) / totals[blank]
    if not scale:
        return means, np.ones(len(means)), blank
    numbers -= means
    squares = np.einsum("ij,ij->j", numbers, numbers) if weights is None else each @ numbers**2
    squares[blank] = each @ blanks_as_zeros(numbers.compress(blank, 1)) ** 2
    spread = np.sqrt(squares / totals * (counts / np.maximum(counts - 1, 1)))
    factors = np.divide(1, spread, out=np.zeros(len(means)), where=spread > 1e-12 * np.abs(means))
    numbers *= factors
    return means, factors, blank


class Encode(Step[Encoding]):
    """Give each category indicators; fill blanks with the mean and flag them; scale numbers.

    A category with two levels gets one indicator. An unknown level, or a blank where training had
    none, gets each indicator's share in training.
    """

    name = "encode"
    parameters = (
        switch("drop_first", False),
        switch("scale", False),
        switch("fill", True),
    )

    def fit(self, sample: Sample, settings: Settings, run: Run) -> tuple[Encoding, Sample]:
        x, weights = sample.x, sample.row_weights
        if _is_ready(x, settings["scale"]):
            state = Encoding(
                scale=False,
                fill=settings["fill"],
                means=x.totals(weights) / len(x),
                factors=np.ones(len(x.columns)),
                flagged=np.empty(0, np.intp),
                categories=[],
            )
            return state, sample
        values = x.copy_values()
        numbers = values[:, ~x.categorical] if x.categorical.any() else values
        means, factors, blank = centre_and_scale(numbers, settings["scale"], sample.weights)
        state = Encoding(
            scale=settings["scale"],
            fill=settings["fill"],
            means=means,
            factors=factors,
            flagged=np.flatnonzero(blank & settings["fill"]),
            categories=[
                _learn_levels(values[:, j], weights, x.columns[j], settings["drop_first"])
                for j in np.flatnonzero(x.categorical)
            ],
        )
        return state, sample.with_x(_assemble(state, x, values, numbers, bool(blank.any())))

    def transform(self, state: Encoding, x: Table) -> Table:
        if _is_ready(x, state["scale"]) and not len(state["flagged"]):
            return x
        values = x.copy_values()
        numbers = values[:, ~x.categorical] if x.categorical.any() else values
        if state["scale"]:
            numbers -= state["means"]
            numbers *= state["factors"]
        return _assemble(state, x, values, numbers, blanks=True)


def _is_ready(x: Table, scale: bool) -> bool:
    """Whether there is nothing to change, so that the table need not be copied."""
    return not scale and not x.categorical.any() and x.complete


def _learn_levels(values: Array, weights: Array, column: Column, drop_first: bool) -> Levels:
    counts = np.bincount(column.places(values), weights, minlength=len(column.levels) + 2)
    seen = np.flatnonzero(counts)
    coded = np.sort(seen[np.argsort(-counts[seen], kind="stable")[:MOST_INDICATORS]])
    if len(seen) <= MOST_INDICATORS and (drop_first or len(seen) == 2):
        coded = coded[1:]
    return {"coded": coded, "shares": counts[coded] / len(values), "seen": counts > 0}


def _assemble(state: Encoding, x: Table, values: Array, numbers: Array, blanks: bool) -> Table:
    """Put the columns back in the table's order, with the flags for blanks last."""
    flags = np.isnan(numbers.take(state["flagged"], 1))
    if blanks and state["fill"] and (blank := np.isnan(numbers)).any():
        numbers = blanks_as_zeros(numbers)
        if not state["scale"]:
            numbers += blank * state["means"]
    places = np.flatnonzero(~x.categorical)[state["flagged"]]
    flagged = [_indicator(x.columns[j], " (blank)") for j in places]
    if not x.categorical.any():
        return Table(np.hstack([numbers, flags]) if flagged else numbers, [*x.columns, *flagged])
    widths = np.ones(len(x.columns), np.intp)
    widths[x.categorical] = [len(levels["coded"]) for levels in state["categories"]]
    starts, width = np.cumsum(widths) - widths, int(widths.sum())
    what = f"{len(values):,} rows by {width:,} indicators and numbers"
    require_memory(8 * len(values) * width, what, "Use the step target_encode, or a tree model.")
    matrix = np.zeros((len(values), width + flags.shape[1]))
    matrix[:, starts[~x.categorical]], matrix[:, width:] = numbers, flags
    columns, categories = [], iter(state["categories"])
    for j, column in enumerate(x.columns):
        if column.kind != "category":
            columns.append(column)
            continue
        levels, names = next(categories), (*column.levels, "(unknown)", "(blank)")
        _indicate(matrix[:, starts[j] : starts[j] + widths[j]], column.places(values[:, j]), levels)
        columns += [_indicator(column, f"={names[level]}") for level in levels["coded"]]
    return Table(matrix, columns + flagged)


def _indicator(column: Column, suffix: str) -> Column:
    return Column(column.name + suffix, "indicator", made_from=column.source)


def _indicate(block: Array, codes: Array, levels: Levels) -> None:
    place = np.full(len(levels["seen"]), -1)
    place[levels["coded"]] = np.arange(len(levels["coded"]))
    rows = np.flatnonzero(place[codes] >= 0)
    block[rows, place[codes[rows]]] = 1.0
    block[~levels["seen"][codes]] = levels["shares"]


encode = Encode()
