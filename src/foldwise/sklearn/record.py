"""What a fitted search keeps for `study_`.

A search is saved by pickle, joblib or skops. So this is arrays and built-in types, without `X`.
"""

from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.metrics._scorer import _Scorer
lazy import pandas as pd

from foldwise.arrays import Array, Settings
from foldwise.components import Choice
from foldwise.data.dataset import Dataset
from foldwise.data.frames import ColumnLike, is_pandas
from foldwise.data.sample import Label, Sample
from foldwise.data.schema import Schema
from foldwise.data.table import Absent, Column
from foldwise.data.target import CLASSIFICATION, REGRESSION, Target
from foldwise.folds.splits import Resamples, Split
from foldwise.folds.supplied import from_pairs
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.pipeline.recipe import Recipe
from foldwise.results.candidate import Cell
from foldwise.results.results import Results
from foldwise.sklearn.as_given import AsGiven, fit_arguments
from foldwise.sklearn.scoring import scorer_as_metric, twin_of
from foldwise.study.procedure import Tuned
from foldwise.study.study import Study

SPLITS = "the search's splits"


class GivenTarget(TypedDict):
    """A target as the user gave it."""

    library: str
    values: Array
    name: str | None
    index: list[Array]


class Record(TypedDict):
    y: Array
    given_y: GivenTarget | None
    labels: list[Label]
    weights: Array | None
    groups: Array | None
    width: int
    pandas: bool
    pairs: list[list[Array]]
    # The held-out predictions of each fit, for all the candidates that shared it.
    batches: list[list[Array | None]]
    # These are candidates by splits.
    batch: Array
    place: Array
    seconds: Array
    failures: list[list[str | None]]


def recorded(
    sample: Sample, splits: Sequence[Split], cells: list[list[Cell]], scorers: dict[str, _Scorer]
) -> Record:
    """`cells` has a row for each candidate."""
    batches = {id(cell.batches): cell.batches[0] for row in cells for cell in row if cell.batches}
    numbers = {key: number for number, key in enumerate(batches)}
    rows = fit_arguments(sample)
    shape: tuple[int, ...] = getattr(rows.given, "shape", ())
    all_twins = all(twin_of(scorer, sample.classes) for scorer in scorers.values())
    return Record(
        y=sample.y,
        given_y=None if all_twins else _taken_apart(rows.target),
        labels=list(sample.labels),
        weights=sample.weights,
        groups=sample.groups,
        width=shape[1] if len(shape) == 2 else 1,
        pandas=is_pandas(rows.given),
        pairs=[[split.fit_rows(len(sample)), split.held_out] for split in splits],
        batches=[list(batch) for batch in batches.values()],
        batch=np.array([[numbers.get(id(cell.batches), -1) for cell in row] for row in cells]),
        place=np.array([[cell.place for cell in row] for row in cells]),
        seconds=np.array([[cell.seconds for cell in row] for row in cells]),
        failures=[[cell.failure for cell in row] for row in cells],
    )


def _taken_apart(y: Any) -> GivenTarget:
    library, index = "polars" if isinstance(y, pl.Series) else "numpy", []
    if is_pandas(y) and hasattr(y, "index"):
        library = "pandas"
        index = [np.array(y.index.get_level_values(i).values) for i in range(y.index.nlevels)]
    return GivenTarget(
        library=library, values=np.array(y), name=getattr(y, "name", None), index=index
    )


def _put_together(y: GivenTarget) -> ColumnLike:
    if y["library"] == "pandas":
        index = y["index"] if len(y["index"]) > 1 else y["index"][0]
        return pd.Series(y["values"], index, name=y["name"])
    return pl.Series(y["name"], y["values"]) if y["library"] == "polars" else y["values"]


def as_study(
    record: Record,
    estimator: BaseEstimator,
    candidates: Sequence[Settings],
    scorers: dict[str, _Scorer],
    search: str,
) -> Study:
    """Scored again, under our own metrics' names and directions where there is a twin."""
    sample = _sample(record)
    given_y = None if record["given_y"] is None else _put_together(record["given_y"])
    metrics = tuple(
        twin_of(scorer, sample.classes)
        or scorer_as_metric(name, scorer, np.nan, sample.classes, given_y)
        for name, scorer in scorers.items()
    )
    splits = from_pairs(record["pairs"])
    resamples = Resamples(SPLITS, len(sample), tuple(splits))
    results = Results(sample, resamples, metrics, seed=0)
    truths = [Truth.of(sample).rows(split.held_out) for split in splits]
    batches = [(Predictions(*arrays),) for arrays in record["batches"]]  # type: ignore[arg-type]

    def cell(candidate: int, split: int) -> Cell:
        if failure := record["failures"][candidate][split]:
            return Cell(failure)
        unscored = Cell(
            failure=None,
            seconds=float(record["seconds"][candidate, split]),
            batches=batches[record["batch"][candidate, split]],
            place=int(record["place"][candidate, split]),
        )
        scores = [metric.values(truths[split], unscored.predictions)[0] for metric in metrics]
        return unscored._replace(scores=np.array([scores]))

    family = AsGiven(estimator, wanted=(), raises=False, has_matrix=False)
    for number, params in enumerate(candidates):
        recipe = Recipe(Choice(family, dict(params)))
        results.cells_by_recipe[recipe.key] = {split.id: cell(number, split.id) for split in splits}
        results.add(family.name, recipe.model.settings, recipe)
    positive = sample.labels[1] if sample.classes == 2 else None
    target = Target("y", CLASSIFICATION if sample.classes else REGRESSION, sample.labels, positive)
    schema = Schema(sample.x.columns, target, pandas=record["pandas"])
    return Study(Dataset.restored(schema, sample), Tuned(results, search))


def _sample(record: Record) -> Sample:
    rows = len(record["y"])
    return Sample(
        x=Absent(rows, (Column("x"),) * record["width"]),
        y=record["y"],
        labels=tuple(record["labels"]),
        positive=1,
        rows=np.arange(rows),
        weights=record["weights"],
        groups=record["groups"],
    )
