"""Things in the data that make a score mean less than it seems to."""

from dataclasses import replace

import numpy as np

from foldwise.arrays import Array
from foldwise.data import columns
from foldwise.data.dataset import Dataset
from foldwise.data.identifiers import name_evidence, why_identifier
from foldwise.data.sample import Sample, row_hashes
from foldwise.data.table import Table
from foldwise.folds.splits import Resamples
from foldwise.inference.intervals import LEVEL
from foldwise.metrics.sums import magnitude
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results
from foldwise.study.comparison import Entrant, difference

_MOST_ROWS = 2000
_NEARLY_ALL = 0.99
# With normal errors, half of the squared error is in 12% of the rows.
_FEW_ROWS, _FEWEST_ROWS_FOR_A_TAIL = 0.02, 100
_POWER_OF_ERROR = {"rmse": 2, "mse": 2, "rse": 2, "r2": 2, "mae": 1}


def no_skill(winner: Entrant, baseline: Entrant) -> list[str]:
    """A winner that may owe its lead over the baseline to chance."""
    metric = winner.results.metrics[0]
    gap = replace(difference(winner, baseline, metric.name), luck=winner.correction.luck(None))
    if metric.sign * gap.value <= 0 or gap.p >= 1 - LEVEL:
        return [
            "The winner is no better than the baseline, which ignores the predictors, by more "
            "than chance."
        ]
    return []


def long_tail(results: Results, winner: Candidate) -> list[str]:
    """A few rows that carry most of the winner's error."""
    metric, rows = results.metrics[0], results.resamples.scored_rows
    if not (metric.builtin and metric.name in _POWER_OF_ERROR):
        return []
    errors = np.abs(results.predictions([winner]).response[0] - results.sample.y[rows])
    losses = (errors / magnitude(errors)) ** _POWER_OF_ERROR[metric.name]
    times_scored = np.bincount(rows)
    by_row = np.bincount(rows, losses * results.sample.row_weights[rows] / times_scored[rows])
    running = np.cumsum(np.sort(by_row)[::-1])
    few = int(np.searchsorted(running, running[-1] / 2)) + 1
    scored = np.count_nonzero(times_scored)
    if scored < _FEWEST_ROWS_FOR_A_TAIL or few > _FEW_ROWS * scored or not running[-1] > 0:
        return []
    return [
        f"Over half of the error comes from {few:,} of the {scored:,} rows. The {metric.name} on "
        "new rows will depend on how many such rows they hold, and may be outside the interval. "
        "evaluate().influential() lists the worst."
    ]


def duplicates(data: Dataset, resamples: Resamples | None) -> list[str]:
    """Rows that are scored while an exact copy of them is among the rows fitted."""
    _, kind, counts = np.unique(_case_hashes(data), return_inverse=True, return_counts=True)
    copied = counts[kind] > 1
    if resamples is not None and copied.any() and resamples.has_spread:
        crossing = np.zeros(len(data), bool)
        for split in resamples.splits[:30]:
            crossing[split.held_out] |= np.isin(
                kind[split.held_out], kind[split.fit_rows(len(data))]
            )
        copied = crossing
    if copied.sum() < max(0.01 * len(data), 2):
        return []
    where = "" if resamples is None else " in another fold"
    return [
        f"{copied.sum():,} of {len(data):,} rows have an exact duplicate{where}. "
        "If they are the same cases entered twice, the scores are too good: "
        "remove the copies, or name them in groups=."
    ]


def _case_hashes(data: Dataset) -> Array:
    """A case that is entered twice gets two numbers, so those that `features=` kept are ignored."""
    x = data.sample.x
    rest = [j for j in range(len(x.columns)) if not _is_identifier(x, j)]
    if len(rest) in (0, len(x.columns)):
        return data.row_hashes
    return row_hashes(x.select(rest), data.sample.y)


def _is_identifier(x: Table, j: int) -> bool:
    column = x.columns[j]
    if column.kind == "date" or not name_evidence(column.name):
        return False
    return why_identifier(columns.decode(x.select([j]).values[:, 0], column)) is not None


def giveaways(data: Dataset) -> list[str]:
    """Columns from which the target can be read almost exactly."""
    sample = data.sample.take(np.random.default_rng(0).permutation(len(data))[:_MOST_ROWS])
    if len(sample) < 20:
        return []
    values, found = sample.x.values, []
    for column, x in zip(sample.x.columns, np.ascontiguousarray(values.T), strict=True):
        explain = _explained_by_levels if column.kind == "category" else _explained_by_order
        if explain(np.nan_to_num(x, nan=np.fmin.reduce(x, initial=0) - 1), sample) >= _NEARLY_ALL:
            found.append(
                f'The column "{column.name}" gives the target away: alone, it predicts it almost '
                "exactly. If it is not known before the outcome is, drop it."
            )
    return found[:5]


def _explained_by_order(x: Array, sample: Sample) -> float:
    """Near 1 if sorting by the column sorts the target, or its classes into runs."""
    order = np.argsort(x, kind="stable")
    y = sample.y[order]
    if sample.classes:
        shares = np.bincount(y) / len(y)
        by_chance, fewest = len(y) * float(1 - shares @ shares), int((shares > 0).sum()) - 1
        return (
            1 - (int((np.diff(y) != 0).sum()) - fewest) / by_chance
            if by_chance > 4 * fewest + 4
            else 0.0
        )
    ranks = np.unique(y, return_inverse=True)[1]
    return float(np.corrcoef(ranks, np.arange(len(y)))[0, 1] ** 2) if ranks.any() else 0.0


def _explained_by_levels(x: Array, sample: Sample) -> float:
    """The share of the target's variation that lies between the levels, beyond chance."""
    level, y = np.unique(x, return_inverse=True)[1], sample.y
    sizes = np.bincount(level)
    if 3 * len(sizes) > len(y):
        return 0.0
    if sample.classes:
        pairs, counts = np.unique(level * sample.classes + y, return_counts=True)
        within = len(y) - (counts**2 / sizes[pairs // sample.classes]).sum()
        total = len(y) - (np.bincount(y) ** 2).sum() / len(y)
    else:
        within, total = ((y - (np.bincount(level, y) / sizes)[level]) ** 2).sum(), len(y) * y.var()
    return 1 - within / total * (len(y) - 1) / (len(y) - len(sizes)) if total else 0.0
