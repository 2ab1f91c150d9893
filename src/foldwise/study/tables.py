"""A study's results as columns."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from foldwise.io.saved import (
    shown,
)
from foldwise.metrics.sums import deviation
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results


def parameter_columns(candidates: Sequence[Candidate]) -> dict[str, list[object]]:
    """A column for each parameter. One with values of mixed types becomes text."""
    columns: dict[str, list[object]] = {}
    for name in dict.fromkeys(name for candidate in candidates for name in candidate.params):
        kinds = {type(c.params[name]) for c in candidates if name in c.params}
        plain = kinds <= {int, float} or kinds in ({str}, {bool})
        values = (
            c.params.get(name) if plain or name not in c.params else shown(c.params[name])
            for c in candidates
        )
        columns[name] = [float(v) if v is not None and kinds == {int, float} else v for v in values]
    return columns


def _names(candidates: Sequence[Candidate]) -> dict[str, list[object]]:
    return {
        "candidate": [candidate.id for candidate in candidates],
        "model": [candidate.model for candidate in candidates],
        **parameter_columns(candidates),
    }


def summary(results: Results) -> dict[str, list[object]]:
    """A row for each candidate."""
    candidates = results.candidates
    outcomes, columns = [results.outcome(c) for c in candidates], _names(candidates)
    scores = np.array([outcome.scores for outcome in outcomes])
    usable = np.array([not outcome.failure for outcome in outcomes])
    for j, metric in enumerate(results.metrics):
        values = np.array([outcome.values[j] for outcome in outcomes])
        spread = np.where(usable & ~np.isnan(values), deviation(scores[:, :, j]), np.nan)
        if results.has_spread(j):
            done = np.maximum((~np.isnan(scores[:, :, j])).sum(1), 1)
            errors = (spread / np.sqrt(np.minimum(done, results.resamples.independent))).tolist()
        else:
            spread[:] = np.nan
            errors = [
                results.standard_error(c, metric=j) if results.status(c) == "ok" else math.nan
                for c in candidates
            ]
        columns |= {
            metric.name: values.tolist(),
            f"{metric.name}_sd": spread.tolist(),
            f"{metric.name}_se": errors,
        }
    columns["status"] = [results.status(candidate) for candidate in candidates]
    columns["seconds"] = [outcome.seconds for outcome in outcomes]
    if not usable.all():
        columns["cause"] = [outcome.failure for outcome in outcomes]
    return columns


def scores(results: Results) -> pl.DataFrame:
    """A row for each candidate and split that was tried."""
    splits, candidates = len(results.resamples), results.candidates
    tried = [
        np.array(sorted(i for i in results.cells(c) if i < splits), np.int64) for c in candidates
    ]
    values = np.concatenate(
        [results.outcome(c).scores[i] for c, i in zip(candidates, tried, strict=True)]
    )
    names = pl.DataFrame(_names(candidates), strict=False)
    return names[np.repeat(np.arange(len(candidates)), [len(ids) for ids in tried])].with_columns(
        pl.Series("split", np.concatenate(tried)),
        *(pl.Series(metric.name, values[:, j]) for j, metric in enumerate(results.metrics)),
    )
