"""Run one task: prepare, fit, predict, score. Resampling and the final fit both come here."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Choice, Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.engine.plan import Task
from foldwise.engine.resuming import Resumable
from foldwise.errors import FitError, blaming
from foldwise.folds.inner import inner_splits
from foldwise.folds.splits import Split
from foldwise.metrics.metric import Metric
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.models.capabilities import HasOutOfBag
from foldwise.models.family import Outputs
from foldwise.pipeline.adjustment import (
    Adjustment,
    adjusted,
    learn_factor,
    learn_odds,
    textbook_odds,
)
from foldwise.pipeline.blanks import StandIns, blank_columns, learn_stand_ins
from foldwise.pipeline.combined import Combined, for_members
from foldwise.pipeline.predictor import Predictor
from foldwise.pipeline.recipe import Pipeline, Recipe, predict_together
from foldwise.results.candidate import Cell
from foldwise.steps.step import Step

# Sees each fitted predictor with its training and held-out rows. What it returns is kept.
type Hook = Callable[[Predictor, Sample, Sample, Run], object]
_FAILURES = (FitError, MemoryError, np.linalg.LinAlgError)
_INNER_FOLDS = 3
_ROWS_FOR_ONE_SPLIT = 20_000


@dataclass(frozen=True, eq=False)
class Job:
    """What all the tasks of a study have in common."""

    sample: Sample
    metrics: tuple[Metric, ...]
    probabilities: bool = False
    out_of_bag: bool = False
    hook: Hook | None = None
    timeout: float | None = None  # the most seconds for one fit
    # With one worker, leave each library its own threads, as scikit-learn's searches do.
    unmanaged: bool = False
    # Whether each split keeps its fits, to take them further and to use them in the final model.
    keeps_fits: bool = False

    @cached_property
    def cells(self) -> int:
        """The size of the table once its categories are indicators."""
        columns = self.sample.x.columns if self.sample.x.has_matrix else ()
        return len(self.sample) * sum(len(column.levels) or 1 for column in columns)

    def run(self, seed: int, threads: int, stop: Array) -> Run:
        needs = {metric.needs for metric in self.metrics}
        probabilities = self.probabilities or bool(needs & {"probability", "any"})
        scores = probabilities or "score" in needs
        kept = self.keeps_fits or self.hook is not None
        return Run(seed, threads, scores, probabilities, kept, stop)


class Prepared(NamedTuple):
    """A split after some steps."""

    states: tuple[object, ...]  # what each step learned
    train: Sample
    scored: tuple[Table, ...]


class LeftOut(NamedTuple):
    """One recipe's predictions for training rows, each from an inner fit that did not see it."""

    rows: Array
    predictions: Predictions


@dataclass
class Fold:
    """A split's rows. Each run of steps is learned on them once, for all the tasks that need it.

    Attributes:
        resumable: Its fits under way, if it keeps its fits.
        pipelines: The fits that it has kept, by their recipes' keys.
    """

    train: Sample
    scored: tuple[Sample, ...]
    resumable: Resumable | None = None
    pipelines: dict[str, Pipeline] = field(default_factory=dict)
    _prepared: dict[tuple[str, ...], Prepared] = field(default_factory=dict)
    _locks: dict[tuple[str, ...], Lock] = field(default_factory=dict)
    _inner: dict[int, list[tuple[Array, Fold]]] = field(default_factory=dict)

    @classmethod
    def of(cls, sample: Sample, split: Split, keeps_fits: bool = False) -> Fold:
        scored = tuple(sample.take(rows) for rows in (split.held_out, *split.also_scored))
        train = sample.take(split.fit_rows(len(sample)))
        return cls(train, scored, Resumable() if keeps_fits else None)

    def keep_only(self, fitted: Sequence[Recipe], under_way: Sequence[Recipe]) -> None:
        """Let go of all but these finished fits, and what it takes to go on with the others."""
        keys = {recipe.key for recipe in fitted}
        self.pipelines = {key: own for key, own in self.pipelines.items() if key in keys}
        chains = [tuple(step.key for step in recipe.chain) for recipe in under_way]
        self._prepared = {
            key: own
            for key, own in self._prepared.items()
            if any(chain[: len(key)] == key for chain in chains)
        }
        if self.resumable:
            self.resumable.keep_only({recipe.sharing_key for recipe in under_way})
        for folds in self._inner.values():
            for _, inner in folds:
                inner.keep_only((), under_way)

    def prepared(self, chain: Sequence[Choice[Step]], run: Run) -> Prepared:
        if not chain:
            return Prepared((), self.train, tuple(part.x for part in self.scored))
        key = tuple(step.key for step in chain)
        with self._locks.setdefault(key, Lock()):
            if key not in self._prepared:
                before, step = self.prepared(chain[:-1], run), chain[-1]
                state, train = step.component.fit(before.train, step.settings, run)
                if train.x.has_matrix and not train.x.columns:
                    raise FitError(f"No column is left after the step {step.component.name}.")
                scored = tuple(step.component.transform(state, x) for x in before.scored)
                self._prepared[key] = Prepared((*before.states, state), train, scored)
            return self._prepared[key]

    @cached_property
    def _has_new_blanks(self) -> bool:
        met = [blank_columns(rows.x) for rows in self.scored if not rows.x.complete]
        return bool(met and np.any(met) and np.any(met & ~blank_columns(self.train.x)))

    @cached_property
    def _stand_ins(self) -> StandIns:
        return learn_stand_ins(self.train)

    def stand_ins(self, recipe: Recipe, run: Run) -> StandIns:
        """They are learned only if some row could need them."""
        if recipe.imputes or not self.train.x.has_matrix:
            return {}
        if not (run.kept or self._has_new_blanks):
            return {}
        return {"ties": self._stand_ins["ties"]} if recipe.answers_blanks else self._stand_ins

    def predictor(self, recipe: Recipe, run: Run) -> Predictor:
        """Fit one recipe. One that has members is fitted by fitting them."""
        if recipe.key in self.pipelines:
            return self.pipelines[recipe.key]
        if not recipe.members:
            _, [pipeline] = self.fit([recipe], run)
            return pipeline
        members = tuple(self.predictor(member, for_members(run)) for member in recipe.members)
        return Combined(recipe, members, self.train.classes, self.train.positive)

    def fit(self, recipes: Sequence[Recipe], run: Run) -> tuple[Prepared, list[Pipeline]]:
        """Fit recipes that share a fit."""
        prepared, pipelines = self.fit_unadjusted(recipes, run)
        # The scikit-learn front has no `Table`, and its answers must be scikit-learn's.
        if not self.train.x.has_matrix:
            return prepared, pipelines
        if not any(recipe.balances or recipe.log_offset is not None for recipe in recipes):
            return prepared, pipelines
        left_out = self._predict_left_out(recipes, run)
        return prepared, [
            replace(pipeline, adjustment=self._adjustment(pipeline, prepared.train, own, run))
            for pipeline, own in zip(pipelines, left_out, strict=True)
        ]

    def fit_unadjusted(
        self, recipes: Sequence[Recipe], run: Run
    ) -> tuple[Prepared, list[Pipeline]]:
        prepared, family = self.prepared(recipes[0].chain, run), recipes[0].model.component
        settings = [recipe.model.settings for recipe in recipes]
        for setting in settings:
            family.check(prepared.train, setting)
        resumed = None
        if self.resumable and len(recipes) == 1:
            resumed = self.resumable.fit(recipes[0], prepared.train, prepared.scored, run)
        states = family.fit(prepared.train, settings, run) if resumed is None else [resumed]
        classes, positive = self.train.classes, self.train.positive
        stand_ins = self.stand_ins(recipes[0], run)
        return prepared, [
            Pipeline(recipe, prepared.states, state, classes, positive, stand_ins)
            for recipe, state in zip(recipes, states, strict=True)
        ]

    def predict(
        self, pipelines: Sequence[Pipeline], prepared: Prepared, run: Run
    ) -> tuple[Predictions, ...]:
        """Predict each set of scored rows, with pipelines that were just fitted together."""
        known: Sequence[Outputs | None] = [None] * len(self.scored)
        if self.resumable and len(pipelines) == 1:
            known = self.resumable.outputs(pipelines[0].recipe) or known
        return tuple(
            predict_together(pipelines, rows.x, run, ready, outputs)
            for rows, ready, outputs in zip(self.scored, prepared.scored, known, strict=True)
        )

    def _adjustment(
        self, pipeline: Pipeline, prepared: Sample, left_out: LeftOut | None, run: Run
    ) -> Adjustment:
        train, offset = self.train, pipeline.recipe.log_offset
        if offset is not None:
            own = left_out or LeftOut(np.arange(len(train)), pipeline.predict(train.x, run))
            return learn_factor(train, own.rows, own.predictions.response[0], offset)
        if not pipeline.recipe.balances or not train.classes:
            return {}
        textbook = textbook_odds(train, prepared)
        if left_out is None or left_out.predictions.probability is None:
            return textbook
        return learn_odds(train, left_out.rows, left_out.predictions.probability[0], textbook)

    def _inner_folds(self, seed: int) -> list[tuple[Array, Fold]]:
        """Held-out positions, each with its fold. They are kept, so their fits can go on too."""
        if seed not in self._inner:
            train, resumes = self.train, self.resumable is not None
            folds = [
                (held, Fold(train.take(fit), (train.take(held),), Resumable() if resumes else None))
                for fit, held in _adjusting_splits(train, seed)
            ]
            self._inner.setdefault(seed, folds)
        return self._inner[seed]

    def _predict_left_out(self, recipes: Sequence[Recipe], run: Run) -> list[LeftOut | None]:
        """Each recipe's predictions in inner folds, or None if there are too few rows for those."""
        if not (folds := self._inner_folds(run.seed)):
            return [None] * len(recipes)
        brief = replace(run, kept=False)
        parts: list[Predictions] = []
        try:
            for _, inner in folds:
                prepared, pipelines = inner.fit_unadjusted(recipes, brief)
                parts += inner.predict(pipelines, prepared, brief)
        except _FAILURES:
            if len(recipes) == 1:
                return [None]
            return [self._predict_left_out([recipe], run)[0] for recipe in recipes]
        rows, joined = np.concatenate([held for held, _ in folds]), Predictions.join(parts, 1)
        return [LeftOut(rows, joined.candidates(slice(i, i + 1))) for i in range(len(recipes))]


def _adjusting_splits(train: Sample, seed: int) -> list[tuple[Array, Array]]:
    """The inner splits that an adjustment is learned on; none, if they would lack a class."""

    def has_every_class(rows: Array) -> bool:
        return not train.classes or len(np.unique(train.y[rows])) == len(np.unique(train.y))

    splits = [s for s in inner_splits(train, _INNER_FOLDS, seed) if has_every_class(s[0])]
    splits = splits[-1:] if len(train) > _ROWS_FOR_ONE_SPLIT else splits
    scored = [held for _, held in splits]
    return splits if scored and has_every_class(np.concatenate(scored)) else []


def run_task(job: Job, task: Task, fold: Fold, threads: int, stop: Array) -> list[Cell]:
    """A cell for each of the task's recipes.

    A shared fit that fails is tried one setting at a time.
    """
    run = job.run(task.seed, threads, stop)
    run.check_stop()
    try:
        return _evaluate(job, task.recipes, fold, run)
    except _FAILURES as error:
        cause = str(error) or "There is not enough memory for this fit."
    if len(task.recipes) == 1:
        return [Cell(cause)]
    alone = (replace(task, recipes=(recipe,)) for recipe in task.recipes)
    return [cell for single in alone for cell in run_task(job, single, fold, threads, stop)]


def _evaluate(job: Job, recipes: Sequence[Recipe], fold: Fold, run: Run) -> list[Cell]:
    started = time.perf_counter()
    predictors, predict = _fitted(job, recipes, fold, run)
    fitting = (time.perf_counter() - started) / len(recipes)
    batches = predict()
    seconds = (time.perf_counter() - started) / len(recipes)
    scores = score_sets(job.metrics, [Truth.of(rows) for rows in fold.scored], batches)
    return [
        Cell(
            failure=None,
            seconds=seconds,
            scores=scores[place],
            batches=batches,
            place=place,
            found=job.hook(predictor, fold.train, fold.scored[0], run) if job.hook else None,
            fit_seconds=fitting,
        )
        for place, predictor in enumerate(predictors)
    ]


def _fitted(
    job: Job, recipes: Sequence[Recipe], fold: Fold, run: Run
) -> tuple[Sequence[Predictor], Callable[[], tuple[Predictions, ...]]]:
    """Fit the recipes. The function then predicts each set of rows that is scored."""
    if recipes[0].members:
        if job.out_of_bag:
            raise FitError("Its members have no out-of-bag predictions to combine. Use vfold.")
        [recipe] = recipes
        whole = fold.predictor(recipe, run)
        return [whole], lambda: tuple(whole.predict(rows.x, run) for rows in fold.scored)
    prepared, pipelines = fold.fit(recipes, run)
    # A fit that started from another's differs in its last digits from the one that a refit makes.
    if job.keeps_fits and len(pipelines) == 1:
        fold.pipelines[pipelines[0].key] = pipelines[0]

    def predict() -> tuple[Predictions, ...]:
        if job.out_of_bag:
            return (_out_of_bag(pipelines, prepared, fold.train.x, run),)
        return fold.predict(pipelines, prepared, run)

    return pipelines, predict


def _out_of_bag(
    pipelines: Sequence[Pipeline], prepared: Prepared, x: Table, run: Run
) -> Predictions:
    first, states = pipelines[0], [pipeline.state for pipeline in pipelines]
    family = first.recipe.model.component
    assert isinstance(family, HasOutOfBag)
    outputs = family.out_of_bag(states, prepared.train, run)
    found = first.finished(outputs, x)
    return adjusted(found, [pipeline.adjustment for pipeline in pipelines], first.positive)


def score_sets(
    metrics: Sequence[Metric], truths: Sequence[Truth], batches: Sequence[Predictions]
) -> Array:
    """Candidates by sets of rows by metrics."""
    pairs = zip(truths, batches, strict=True)
    return np.stack([score(metrics, truth, batch) for truth, batch in pairs], axis=1)


def score(metrics: Sequence[Metric], truth: Truth, batch: Predictions) -> Array:
    """Every metric for all of a batch's candidates at once."""
    if not all(part is None or np.isfinite(part).all() for part in batch):
        raise FitError("The model predicted a value that is not a finite number.")
    scores = np.empty((len(batch.response), len(metrics)))
    for j, metric in enumerate(metrics):
        if metric.needs in ("score", "probability") and getattr(batch, metric.needs) is None:
            raise FitError(
                f"The model gives no {metric.needs}, which {metric.name} needs. Use accuracy."
            )
        with blaming(metric.name):
            scores[:, j] = metric.values(truth, batch)
    return scores
