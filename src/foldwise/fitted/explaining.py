"""From a user's rows and options to a fitted model's reasons and drift."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.columns import interpret
from foldwise.data.dataset import Dataset
from foldwise.data.frames import TableLike, match_column
from foldwise.data.sample import Label
from foldwise.data.schema import Schema
from foldwise.data.table import Column, Table
from foldwise.data.target import label_names
from foldwise.engine.parallel.budget import WorkersLike, run_alone
from foldwise.errors import FoldwiseError, require_choice, unknown, whole_number
from foldwise.explanation.drift import Drift, find_drift
from foldwise.explanation.reasons import Explanation, ScaleName, explain_game
from foldwise.explanation.shapley import Game, lots
from foldwise.explanation.shifts import Expected, NewRows
from foldwise.explanation.subject import Subject, outputs_of
from foldwise.explanation.summary import QUANTILES, made_up_rows
from foldwise.fitted import new_rows
from foldwise.fitted.training import Training
from foldwise.limits import require_memory
from foldwise.metrics.arguments import checked_weights
from foldwise.metrics.predictions import Predictions
from foldwise.pipeline.predictor import Predictor

MOST_BACKGROUND = 256
# Sampling costs the background's rows times the columns, so a wide table has fewer rows.
_BACKGROUND_CELLS, _LEAST_BACKGROUND = 1600, 8
_SETS = 12


@dataclass(frozen=True)
class Explained:
    """The parts of a `FittedModel` that reasons and drift need."""

    schema: Schema
    predictor: Predictor
    training: Training
    baseline: Predictions  # of one row
    expected: Expected | None
    seed: int
    workers: WorkersLike

    @cached_property
    def typical_rows(self) -> Array:
        """The set of made-up rows whose mean prediction is nearest the target's mean."""
        summary, columns = self.training.summary, self.schema.features
        if summary is None:
            raise FoldwiseError(
                "This model was saved by foldwise 0.2.0, with no summary of its training rows. "
                "Give some typical rows as background= (--background), or fit it again."
            )
        size = min(max(_BACKGROUND_CELLS // len(columns), _LEAST_BACKGROUND), QUANTILES)
        rows = made_up_rows(summary, columns, size, _SETS)
        classes, positive = self.predictor.classes, self.predictor.positive
        outputs = run_alone(
            lambda run: Subject(self.predictor, columns, run).respond(rows), self.seed, self.workers
        )
        wanted = outputs_of(self.baseline, classes, positive)
        gaps = abs(outputs.reshape(_SETS, size, -1).mean(1) - wanted).sum(1)
        return rows.reshape(_SETS, size, -1)[gaps.argmin()]


class Given(NamedTuple):
    """Coded rows that need no target. None has a weight of 0."""

    x: Table
    weights: Array | None
    groups: Array | None


def given_rows(
    source: Dataset | TableLike, schema: Schema, predictor: Predictor, purpose: str
) -> Given:
    """The rows, with their weights and groups if they come with any."""
    weights = groups = None
    if isinstance(source, Dataset):
        x = new_rows.coded(source, schema, predictor)
        weights, groups = source.sample.weights, source.sample.groups
    elif schema.weights is None and schema.groups is None:
        x = new_rows.coded(source, schema, predictor)
    else:
        frame = schema.frame(source, with_roles=False)
        x = new_rows.of_frame(frame, schema, predictor)
        if name := schema.weights and match_column(schema.weights, frame.columns):
            weights = checked_weights(interpret(frame[name]), frame.height) if len(x) else None
        if name := schema.groups and match_column(schema.groups, frame.columns):
            groups = None if frame[name].has_nulls() else frame[name].rank("dense").to_numpy()
    if not len(x):
        raise FoldwiseError(f"There are no rows {purpose}. Give at least one.")
    counted = np.arange(len(x)) if weights is None else np.flatnonzero(weights)
    return Given(
        x=x.take(counted),
        weights=None if weights is None else weights[counted],
        groups=None if groups is None else np.unique(groups[counted], return_inverse=True)[1],
    )


def explain_rows(
    model: Explained,
    x: Table,
    background: Dataset | TableLike | None = None,
    label: Label | None = None,
    scale: ScaleName = "prediction",
    orders: int = 2,
) -> Explanation:
    """`FittedModel.explain`, of coded rows."""
    require_choice("scale", scale, ScaleName)
    whole_number("orders", orders, 2, 1000)
    if not len(x):
        raise FoldwiseError("There are no rows to explain. Give at least one.")
    what = f"Explaining {len(x):,} rows of {len(x.columns):,} columns"
    require_memory(64 * len(x) * len(x.columns), what, "Use predict_file with reasons=.")
    others, shares, against = _background(model, x, background)

    def work(run: Run) -> Explanation:
        subject = Subject(model.predictor, others.columns, run)
        game = Game(x.values, others.values, shares, _outputs(model, subject, x, label))
        return explain_game(subject, model.schema, game, scale, orders, against)

    explanation = run_alone(work, model.seed, model.workers)
    return replace(explanation, class_by_row=model.predictor.classes > 2 and label is None)


def reason_columns(model: Explained, x: Table, count: int) -> dict[str, pl.Series]:
    """Each row's main reasons, for an output file."""
    if not count:
        return {}
    if not len(x):
        typical = reason_columns(model, model.training.typical_row(model.schema.features), count)
        return {name: column.clear() for name, column in typical.items()}
    parts = [
        explain_rows(model, x.take(lot)).main_reasons(count) for lot in lots(len(x), len(x.columns))
    ]
    return pl.concat(parts).to_dict()


def drift_of(model: Explained, source: Dataset | TableLike) -> Drift:
    """`FittedModel.drift`."""
    summary = model.training.summary
    if summary is None:
        raise FoldwiseError(
            "This model was saved by foldwise 0.2.0, with no summary of its training rows to "
            "compare with. Fit it again and save it."
        )
    x, weights, groups = given_rows(source, model.schema, model.predictor, "to compare")

    def work(run: Run) -> Drift:
        subject, new = Subject(model.predictor, x.columns, run), NewRows(len(x), weights, groups)
        return find_drift(subject, model.schema, summary, model.expected, x.values, new)

    return run_alone(work, model.seed, model.workers)


def _outputs(model: Explained, subject: Subject, x: Table, label: Label | None) -> Array:
    """Which output is explained in each row."""
    labels = model.schema.target.labels
    if label is None:
        if len(labels) > 2:
            return subject.predictions(x.values).response[0].astype(np.intp)
        return np.zeros(len(x), np.intp)
    if not labels:
        raise FoldwiseError("This model predicts a number, not a class. Leave out label=.")
    names = label_names(labels)
    if label not in labels and label not in names:
        raise unknown("class", label, names)
    place = labels.index(label) if label in labels else names.index(str(label))
    if len(labels) > 2:
        return np.full(len(x), place)
    if place != (positive := model.predictor.positive):
        raise FoldwiseError(
            f'Of two classes, the positive one is explained: "{names[positive]}". The reasons for '
            f'"{names[place]}" are the same with the other sign. Leave out label=.'
        )
    return np.zeros(len(x), np.intp)


def _background(
    model: Explained, x: Table, source: Dataset | TableLike | None
) -> tuple[Table, Array, str]:
    """Its rows, in a coding that also holds for `x`; their shares; and what it is, in words."""
    if source is None:
        rows = model.typical_rows
        return Table(rows, x.columns), np.full(len(rows), 1 / len(rows)), "typical rows"
    given = given_rows(source, model.schema, model.predictor, "in the background")
    count, others = len(given.x), given.x
    shares = np.ones(count) if given.weights is None else given.weights
    against = f"the {count:,} background rows" if count > 1 else "the background row"
    if count > MOST_BACKGROUND:
        rng = np.random.default_rng(model.seed)
        order = rng.permutation(count)
        # Evenly spaced in weight, so that no row is drawn twice unless it is that heavy.
        marks = (np.arange(MOST_BACKGROUND) + rng.random()) / MOST_BACKGROUND * shares.sum()
        drawn, shares = np.unique(shares[order].cumsum().searchsorted(marks), return_counts=True)
        others, against = others.take(order[drawn]), f"{len(drawn)} of {against}"
    return _recoded(others, x.columns), shares / shares.sum(), against


def _recoded(x: Table, columns: tuple[Column, ...]) -> Table:
    """Each table numbers its own new texts, so `x`'s go after those of `columns`."""
    values, joined = x.copy_values(), list(columns)
    for j, (own, other) in enumerate(zip(x.columns, columns, strict=True)):
        if own.levels != other.levels:
            places = {level: i for i, level in enumerate(dict.fromkeys(other.levels + own.levels))}
            codes = np.array([*map(places.get, own.levels), len(places), np.nan])
            values[:, j] = codes[own.places(values[:, j])]
            joined[j] = replace(other, levels=tuple(places))
    return Table(values, joined)
