"""Run a search's candidates on the engine, and give the results in scikit-learn's form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import LokyBackend, get_active_backend
from sklearn import get_config
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics._scorer import _Scorer
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils import Bunch, get_tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import _num_samples

from foldwise.arrays import Array, Settings
from foldwise.components import Choice
from foldwise.data.frames import ColumnLike
from foldwise.data.sample import Sample
from foldwise.data.target import MOST_CLASSES
from foldwise.engine.engine import Engine
from foldwise.engine.fitting import Fold, Job, run_task
from foldwise.engine.plan import Task, plan
from foldwise.folds.splits import Resamples, Split
from foldwise.folds.supplied import from_pairs
from foldwise.models.wrapped.pipelines import reach_their_steps
from foldwise.pipeline.recipe import Recipe
from foldwise.results.candidate import Cell
from foldwise.sklearn.as_given import AsGiven
from foldwise.sklearn.record import SPLITS, Record, recorded
from foldwise.sklearn.scoring import (
    ErrorScore,
    methods_of,
    on_predictions,
    scorer_as_metric,
    takes_weights,
)
from foldwise.steps.wrapper import Rows, configured

_RANKED = ("decision_function", "predict_proba")
_METHODS = {("predict",), ("predict_proba",), ("decision_function",), _RANKED}
# Enough to keep every worker busy when the calls differ in length.
_CALLS_PER_WORKER = 2


@dataclass(frozen=True)
class Request:
    """One call of `fit`, once scikit-learn has checked and routed its arguments."""

    search: BaseSearchCV
    x: object
    y: ColumnLike | None
    routed: Bunch
    scorers: dict[str, Callable[..., float]]
    candidates: list[Settings]

    @cached_property
    def sample(self) -> Sample | None:
        """None if the engine cannot give scikit-learn's answers."""
        sample = self._coded()
        served = sample is not None and all(self._serves(s, sample) for s in self._scorers.values())
        return sample if served else None

    @cached_property
    def _scorers(self) -> dict[str, _Scorer | None]:
        estimator = self.search.estimator
        return {
            name: on_predictions(s, estimator, self.candidates) for name, s in self.scorers.items()
        }

    def run(self, pairs: list[tuple[Array, Array]]) -> SearchFits | None:
        """None if the splits are such that it cannot after all."""
        search, sample = self.search, self.sample
        scorers: dict[str, _Scorer] = self._scorers
        assert sample is not None
        if not pairs or any(
            np.asarray(rows).dtype.kind not in "iu" for pair in pairs for rows in pair
        ):
            return None
        # A position counted from the end would be taken for another row.
        if any(np.min(rows, initial=0) < 0 for pair in pairs for rows in pair):
            return None
        if sample.classes and not all(
            np.bincount(sample.y[fit], None, sample.classes).all() for fit, _ in pairs
        ):
            return None
        for params in {frozenset(params): params for params in self.candidates}.values():
            configured(search.estimator, params)  # A wrong name is an error, not a failed fit.
        wanted = list(map(methods_of, scorers.values()))
        raises = search.error_score == "raise"
        has_matrix = len(getattr(self.x, "shape", ())) == 2 and not hasattr(self.x, "toarray")
        family = AsGiven(search.estimator, wanted, raises, has_matrix)
        splits = from_pairs(pairs)
        if search.return_train_score:
            splits = [replace(split, also_scored=(split.fit_rows(0),)) for split in splits]
        weights = self.routed.scorer.score.get("sample_weight")
        metrics = tuple(
            scorer_as_metric(name, scorer, search.error_score, sample.classes, self.y, weights)
            for name, scorer in scorers.items()
        )
        recipes = [Recipe(Choice(family, dict(params))) for params in self.candidates]
        found = self._cells(Job(sample, metrics, unmanaged=True), recipes, splits)
        cells = [[found[recipe.key][split.id] for split in splits] for recipe in recipes]
        return SearchFits(cells, list(scorers), recorded(sample, splits, cells, scorers))

    def _cells(
        self, job: Job, recipes: list[Recipe], splits: list[Split]
    ) -> dict[str, dict[int, Cell]]:
        n_jobs = self.search.n_jobs
        if _backend_is_chosen():
            return _run_on_backend(job, recipes, splits, n_jobs, self.search.pre_dispatch)
        resamples = Resamples(SPLITS, len(job.sample), tuple(splits))
        engine = Engine(job, resamples, 0, effective_n_jobs(n_jobs))
        engine.fill(recipes, splits)
        return engine.results.cells_by_recipe

    def _coded(self) -> Sample | None:
        estimator, y = self.search.estimator, self.y
        scoring = self.routed.scorer.score
        if y is None or not self.candidates or scoring.keys() - {"sample_weight"}:
            return None
        if not reach_their_steps(self.routed.estimator.fit, estimator):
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
        return Sample(
            x=rows,
            y=values,
            labels=labels,
            positive=1,
            rows=np.arange(len(values)),
            weights=weights,
            groups=self._groups(),
        )

    def _groups(self) -> Array | None:
        groups = self.routed.splitter.split.get("groups")
        plain = groups is not None and np.shape(groups) == np.asarray(self.y).shape
        return np.unique(np.asarray(groups).astype(str), return_inverse=True)[1] if plain else None

    def _serves(self, scorer: _Scorer | None, sample: Sample) -> bool:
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
        return sample.weights is None or (takes_weights(scorer) and not unsure)


@dataclass(frozen=True)
class SearchFits:
    cells: list[list[Cell]]  # candidates by splits
    scorers: list[str]
    record: Record

    def fits(self, error_score: ErrorScore, several: bool) -> list[dict[str, object]]:
        """For each candidate and split, what scikit-learn's own loop gives."""

        def scores(cell: Cell, rows: int) -> object:
            values = [error_score] * len(self.scorers) if cell.failure else cell.scores[rows]
            return dict(zip(self.scorers, values, strict=True)) if several else values[0]

        return [
            {
                "fit_error": cell.failure,
                "test_scores": scores(cell, 0),
                "train_scores": scores(cell, -1),
                "fit_time": cell.fit_seconds,
                "score_time": cell.seconds - cell.fit_seconds,
            }
            for row in self.cells
            for cell in row
        ]


def _backend_is_chosen() -> bool:
    """joblib's default is local processes, which the engine has too."""
    return type(get_active_backend()[0]) is not LokyBackend


def _run_on_backend(
    job: Job,
    recipes: Sequence[Recipe],
    splits: Sequence[Split],
    n_jobs: int | None,
    pre_dispatch: int | str,
) -> dict[str, dict[int, Cell]]:
    """Each recipe's cell for each split. A call has one split, so it can share first steps."""
    calls_per_split = -(-_CALLS_PER_WORKER * effective_n_jobs(n_jobs) // len(splits))
    calls = []
    for _, group in groupby(plan(recipes, splits, 0), lambda task: task.split.id):
        tasks = list(group)
        size = -(-len(tasks) // calls_per_split)
        calls += [tasks[start : start + size] for start in range(0, len(tasks), size)]
    parallel = Parallel(n_jobs=n_jobs, pre_dispatch=pre_dispatch)
    answers = parallel(delayed(_run)(job, tasks) for tasks in calls)
    cells: dict[str, dict[int, Cell]] = {recipe.key: {} for recipe in recipes}
    for tasks, answer in zip(calls, answers, strict=True):
        for task, found in zip(tasks, answer, strict=True):
            for recipe, cell in zip(task.recipes, found, strict=True):
                cells[recipe.key][task.split.id] = cell
    return cells


def _run(job: Job, tasks: Sequence[Task]) -> list[list[Cell]]:
    fold = Fold.of(job.sample, tasks[0].split)
    return [run_task(job, task, fold, 1, np.zeros(1, np.uint8)) for task in tasks]
