"""A middling answer for a blank in a column that had none in training.

Nothing was learned of what such a blank means. So its row is predicted with each of some values
from across the column's training range, and the answers are averaged. But where other columns all
but fix the value, it is worked out from them: any other would make a row unlike all in training.
"""

from collections.abc import Callable
from typing import TypedDict

import numpy as np

from foldwise.arrays import Array
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.metrics.predictions import Predictions
from foldwise.steps.encoding import centre_and_scale

_QUANTILES = 12
_MOST_ROWS = 2000
_MOST_SEARCHED_FOR_TIES = 200
# A column is tied if the others explain all but one part in this many of its variance.
_TIED = 100
_BLOCK_CELLS = 1 << 22


class Ties(TypedDict):
    """Numeric columns that the others all but fix."""

    columns: Array
    means: Array
    factors: Array
    axes: Array  # along which their standardised rows have variance 1


class StandIns(TypedDict, total=False):
    """What stands in for a blank. With neither part, the model is given the blank."""

    quantiles: Array | None  # evenly spaced, a row for each; NaN in a column that had blanks
    ties: Ties | None


def blank_columns(x: Table) -> Array:
    """Whether each column has a blank in these rows."""
    found = np.zeros(len(x.columns), bool)
    for _, values in () if x.complete else x.blocks():
        found |= np.isnan(values).any(0)
    return found


def learn_stand_ins(sample: Sample) -> StandIns:
    rng, blank = np.random.default_rng(0), blank_columns(sample.x)
    x = sample.x
    if sample.weights is not None or len(sample) > _MOST_ROWS:
        x = x.take(rng.choice(len(sample), _MOST_ROWS, p=sample.row_weights / len(sample)))
    values = x.values
    places = (np.arange(_QUANTILES) + 0.5) * len(x) / _QUANTILES
    # A text's number means nothing in other rows, and a blank one is simply without words.
    blank |= [column.spelling == "text" for column in x.columns]
    quantiles = np.where(blank, np.nan, np.sort(values, axis=0)[places.astype(np.intp)])
    numbers = np.flatnonzero(~blank & ~x.categorical)
    # With few rows, columns are tied by chance.
    searchable = 1 < len(numbers) <= min(len(sample) // 2, _MOST_SEARCHED_FOR_TIES)
    return {
        # Two blank columns must not rise and fall together.
        "quantiles": rng.permuted(quantiles, axis=0),
        "ties": _learn_ties(values, numbers) if searchable else None,
    }


def _learn_ties(values: Array, columns: Array) -> Ties | None:
    z = values[:, columns]
    means, factors, _ = centre_and_scale(z, scale=True)
    tied = (factors > 0) & ((_whitening(z) ** 2).sum(1) > _TIED)
    if not tied.any():
        return None
    axes = _whitening(z[:, tied])
    return {"columns": columns[tied], "means": means[tied], "factors": factors[tied], "axes": axes}


def _whitening(z: Array) -> Array:
    """Axes along which the rows have variance 1."""
    _, lengths, turn = np.linalg.svd(np.linalg.qr(z, "r"))
    return turn.T / np.maximum(lengths / np.sqrt(len(z)), 1e-11)


def _fill_tied(values: Array, ties: Ties) -> None:
    """Give each blank in a tied column its expected value, given the row's other tied columns."""
    columns, axes = ties["columns"], ties["axes"]
    z = (values[:, columns] - ties["means"]) * ties["factors"]
    patterns, pattern_of_row = np.unique(np.isnan(z), axis=0, return_inverse=True)
    for place, blank in enumerate(patterns):
        if blank.any():
            rows = np.flatnonzero(pattern_of_row == place)
            slopes = np.linalg.lstsq(axes[blank].T, -axes[~blank].T, rcond=1e-15)[0]
            expected = z[rows][:, ~blank] @ slopes.T / ties["factors"][blank]
            values[np.ix_(rows, columns[blank])] = expected + ties["means"][blank]


def rows_with_new_blanks(x: Table, stand_ins: StandIns) -> Array:
    """The positions of the rows that need stand-ins."""
    if (quantiles := stand_ins.get("quantiles")) is not None:
        columns = np.flatnonzero(~np.isnan(quantiles[0]))
    elif (ties := stand_ins.get("ties")) is not None:
        columns = ties["columns"]
    else:
        return np.empty(0, np.intp)
    if x.complete:
        return np.empty(0, np.intp)
    blank = [np.isnan(values[:, columns]).any(1) for _, values in x.blocks()]
    return np.flatnonzero(np.concatenate(blank))


def predict_with_stand_ins(
    predict: Callable[[Table], Predictions], x: Table, stand_ins: StandIns, positive: int
) -> Predictions:
    """Predict every row. Without `quantiles`, the model itself answers for untied blanks."""
    blank = rows_with_new_blanks(x, stand_ins)
    if not len(blank):
        return predict(x)
    whole = np.delete(np.arange(len(x)), blank)
    quantiles = stand_ins.get("quantiles")
    parts = [predict(x.take(whole))] if len(whole) else []
    step = max(_BLOCK_CELLS // (_QUANTILES * len(x.columns)), 1)
    for start in range(0, len(blank), step):
        copies = _filled(x.take(blank[start : start + step]), stand_ins)
        found = predict(Table(copies.reshape(-1, len(x.columns)), x.columns))
        parts.append(found if quantiles is None else _averaged(found, len(quantiles), positive))
    return Predictions.join(parts, 1).rows(np.argsort(np.r_[whole, blank]))


def filled_copies(x: Table, stand_ins: StandIns) -> tuple[Array, Array]:
    """The rows whose predictions are averaged to give these rows', and which row each is for."""
    blank = rows_with_new_blanks(x, stand_ins)
    if not len(blank):
        return x.values, np.arange(len(x))
    copies, counts = _filled(x.take(blank), stand_ins), np.ones(len(x), np.intp)
    counts[blank] = copies.shape[1]
    row = np.repeat(np.arange(len(x)), counts)
    values = x.values[row]
    values[np.isin(row, blank)] = copies.reshape(-1, len(x.columns))
    return values, row


def _filled(x: Table, stand_ins: StandIns) -> Array:
    """Rows by copies by columns."""
    values, quantiles = x.copy_values(), stand_ins.get("quantiles")
    if (ties := stand_ins.get("ties")) is not None:
        _fill_tied(values, ties)
    values = values[:, None]
    return values if quantiles is None else np.where(np.isnan(values), quantiles, values)


def _averaged(predictions: Predictions, copies: int, positive: int) -> Predictions:
    """One prediction for each run of `copies` rows."""
    runs = predictions.mapped(lambda array: array.reshape(len(array), -1, copies, *array.shape[2:]))
    means = runs.mapped(lambda array: array.mean(2))
    if runs.response.dtype.kind == "f":
        return means
    shares = means.probability
    if shares is None or shares is not means.score:
        votes = (runs.response[..., None] == np.arange(runs.response.max() + 1)).sum(2)
        return means._replace(response=votes.argmax(-1).astype(np.int16))
    if shares.ndim == 2:
        shares = np.stack([1 - shares, shares] if positive else [shares, 1 - shares], -1)
    return Predictions.of_shares(shares, positive)
