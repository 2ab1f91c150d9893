"""Run a search's candidates on the engine, and give the results in scikit-learn's form."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn import get_config
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import _num_samples

from foldwise.arrays import Array
from foldwise.components import Choice
from foldwise.data.dataset import Dataset
from foldwise.data.frames import is_pandas
from foldwise.data.sample import Sample
from foldwise.data.schema import Schema
from foldwise.data.table import Absent, Column
from foldwise.data.target import CLASSIFICATION, MOST_CLASSES, REGRESSION, Target
from foldwise.engine.engine import Engine
from foldwise.engine.fitting import Cell, Job
from foldwise.engine.recipe import Recipe
from foldwise.engine.trials import Trials
from foldwise.folds.splits import Resamples
from foldwise.folds.supplied import from_pairs
from foldwise.metrics.predictions import Truth
from foldwise.sklearn.estimator import AsGiven
from foldwise.sklearn.scoring import as_metric, methods_of, on_predictions, twin_of
from foldwise.steps.wrapper import Rows, configured
from foldwise.study.procedure import Tuned
from foldwise.study.study import Study

_RANKED = ("decision_function", "predict_proba")
_METHODS = {("predict",), ("predict_proba",), ("decision_function",), _RANKED}


@dataclass(frozen=True)
class Request:
    """One call of `fit`, once scikit-learn has checked and routed its arguments."""

    search: Any
    x: Any
    y: Any
    routed: Any
    scorers: dict[str, Any]
    candidates: list[dict[str, Any]]

    @cached_property
    def sample(self) -> Sample | None:
        """None if the engine cannot give scikit-learn's answers."""
        sample = self._coded()
        served = sample is not None and all(self._serves(s, sample) for s in self._scorers.values())
        return sample if served else None

    @cached_property
    def _scorers(self) -> dict[str, Any]:
        estimator = self.search.estimator
        return {
            name: on_predictions(s, estimator, self.candidates) for name, s in self.scorers.items()
        }

    def run(self, pairs: list[tuple[Array, Array]]) -> "Results | None":
        """None if the splits are such that it cannot after all."""
        search, sample, scorers = self.search, self.sample, self._scorers
        assert sample is not None
        if not pairs or any(
            np.asarray(rows).dtype.kind not in "iu" for pair in pairs for rows in pair
        ):
            return None
        if sample.classes and not all(
            np.bincount(sample.y[fit], None, sample.classes).all() for fit, _ in pairs
        ):
            return None
        for params in {frozenset(params): params for params in self.candidates}.values():
            configured(search.estimator, params)  # A wrong name is an error, not a failed fit.
        wanted, raises = list(map(methods_of, scorers.values())), search.error_score == "raise"
        has_matrix = len(getattr(self.x, "shape", ())) == 2 and not hasattr(self.x, "toarray")
        family = AsGiven(search.estimator, wanted, raises, has_matrix)
        splits = from_pairs(pairs)
        if search.return_train_score:
            splits = [replace(split, also_scored=(split.fit_rows(0),)) for split in splits]
        metrics = [as_metric(n, s, search.error_score, sample.classes) for n, s in scorers.items()]
        job = Job(sample, tuple(metrics), unmanaged=True)
        resamples = Resamples("the search's splits", len(sample), tuple(splits))
        engine = Engine(job, resamples, 0, effective_n_jobs(search.n_jobs))
        recipes = [Recipe(Choice(family, dict(params))) for params in self.candidates]
        engine.fill(recipes, splits)
        return Results(_without_predictors(engine, self.x), recipes, scorers, is_pandas(self.x))

    def _coded(self) -> Sample | None:
        estimator, y, scoring = self.search.estimator, self.y, self.routed.scorer.score
        if y is None or not self.candidates or scoring.keys() - {"sample_weight"}:
            return None
        values, labels = np.asarray(y), ()
        if (
            values.ndim != 1
            or get_tags(estimator).input_tags.pairwise
            or not hasattr(estimator, "predict")
        ):
            return None
        if is_classifier(estimator) and type_of_target(y) in ("binary", "multiclass"):
            classes, values = np.unique(values, return_inverse=True)
            labels = tuple(classes.tolist())
            if not 2 <= len(labels) <= MOST_CLASSES:
                return None
        elif is_regressor(estimator) and values.dtype.kind in "iuf" and np.isfinite(values).all():
            values = values.astype(float)
        else:
            return None
        weights = scoring.get("sample_weight")
        if weights is not None and np.shape(weights := np.asarray(weights, float)) != values.shape:
            return None
        rows = Rows(self.x, _num_samples(self.x), y, dict(self.routed.estimator.fit))
        return Sample(rows, values, labels, 1, np.arange(len(values)), weights, self._groups())

    def _groups(self) -> Array | None:
        groups = self.routed.splitter.split.get("groups")
        plain = groups is not None and np.shape(groups) == np.shape(self.y)
        return np.unique(np.asarray(groups).astype(str), return_inverse=True)[1] if plain else None

    def _serves(self, scorer: Any, sample: Sample) -> bool:
        if scorer is None or methods_of(scorer) not in _METHODS:
            return False
        if methods_of(scorer) != ("predict",):
            # Of two classes, only the later one's probability is kept.
            other = (
                "pos_label" in scorer._kwargs and scorer._kwargs["pos_label"] != sample.labels[-1]
            )
            if not sample.classes or other:
                return False
        # With routing, several scorers may each have asked for the weights or not.
        unsure = len(self.scorers) > 1 and get_config()["enable_metadata_routing"]
        return sample.weights is None or (scorer._accept_sample_weight() and not unsure)


def _without_predictors(engine: Engine, x: Any) -> Engine:
    """A fitted search is often pickled, and must not carry the table with it."""
    width = x.shape[1] if len(getattr(x, "shape", ())) == 2 else 1
    sample = engine.job.sample
    absent = Absent(len(sample), (Column("x"),) * width)
    bare = Engine(replace(engine.job, sample=sample.with_x(absent)), engine.resamples, 0, 1)
    bare.cells = engine.cells
    return bare


@dataclass(frozen=True)
class Results:
    engine: Engine
    recipes: list[Recipe]
    scorers: dict[str, Any]
    pandas: bool

    def fits(self, error_score: Any, several: bool) -> list[dict[str, Any]]:
        """For each candidate and split, what scikit-learn's own loop gives."""

        def scores(cell: Cell, rows: int) -> Any:
            values = [error_score] * len(self.scorers) if cell.failure else cell.scores[rows]
            return dict(zip(self.scorers, values, strict=True)) if several else values[0]

        cells = (
            self.engine.cells[r.key][s.id] for r in self.recipes for s in self.engine.resamples
        )
        return [
            {
                "fit_error": cell.failure,
                "test_scores": scores(cell, 0),
                "train_scores": scores(cell, -1),
                "fit_time": cell.fit_seconds,
                "score_time": cell.seconds - cell.fit_seconds,
            }
            for cell in cells
        ]

    def study(self, first: str, search: str) -> Study:
        """Scored again, under our own metrics' names and directions where there is a twin."""
        old, sample = self.engine, self.engine.job.sample
        scorers = {first: self.scorers[first], **self.scorers}
        metrics = tuple(
            twin_of(scorer, sample.classes) or as_metric(name, scorer, np.nan, sample.classes)
            for name, scorer in scorers.items()
        )
        trials = Trials(Engine(Job(sample, metrics), old.resamples, 0, 1))
        truths = [Truth.of(sample).rows(split.held_out) for split in old.resamples]
        for recipe in self.recipes:
            cells = dict(old.cells[recipe.key])
            for split, cell in cells.items():
                if not cell.failure:
                    values = [m.values(truths[split], cell.predictions)[0] for m in metrics]
                    cells[split] = cell._replace(scores=np.array([values]))
            trials.engine.cells[recipe.key] = cells
            trials.add(recipe.model.component.name, recipe.model.settings, recipe)
        positive = sample.labels[1] if sample.classes == 2 else None
        target = Target(
            "y", CLASSIFICATION if sample.classes else REGRESSION, sample.labels, positive
        )
        schema = Schema(sample.x.columns, target, pandas=self.pandas)
        return Study(Dataset.restored(schema, sample), Tuned(trials, search))
