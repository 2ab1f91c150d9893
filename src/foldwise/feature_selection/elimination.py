"""`fw.rfe`: recursive elimination, with the columns ranked inside each split."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Unpack

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.components import Parameter, Run
from foldwise.data.dataset import Dataset
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.display.naming import described
from foldwise.engine.fitting import Fold
from foldwise.engine.parallel.budget import WorkersLike
from foldwise.errors import FitError, require_choice
from foldwise.feature_selection.selection import EstimateOptions, Selection, Setup, checked_sizes
from foldwise.feature_selection.subset_fits import OnSubsets, SubsetFit, SubsetFits, SubsetState
from foldwise.folds.inner import inner_splits
from foldwise.folds.supplied import FoldsLike
from foldwise.inference.intervals import Estimate
from foldwise.inspection import model_importance
from foldwise.inspection.importance import ImportanceMethod
from foldwise.inspection.permutation import Shuffling
from foldwise.inspection.sensitivity import Sensitivity
from foldwise.inspection.univariate import strengths
from foldwise.metrics.predictions import Predictions
from foldwise.models.capabilities import measures_of
from foldwise.pipeline.predictor import Predictor
from foldwise.pipeline.recipe import sole_pipeline
from foldwise.search.rules import Rule
from foldwise.study import tables
from foldwise.study.arguments import MetricsLike, ModelLike, StepsLike
from foldwise.study.study import Study

_INNER_FOLDS, _SHUFFLES = 3, 2
_EVERY_SIZE_UP_TO = 20
# Small enough not to outweigh the losses that other splits measured.
_TIE_BREAK = 1e-9
type Rank = Literal[ImportanceMethod, "coefficient"]


class Ranking(NamedTuple):
    """The columns at one size, the most important first."""

    columns: Sequence[int]
    importance: Sequence[float]


class _Eliminating(OnSubsets):
    """A candidate is a size.

    All the sizes of a split share one pass, from the most to the fewest.
    """

    parameters = (Parameter("size", None, "whole", low=1, simpler="lower"),)
    shared = frozenset({"size"})

    def __init__(self, setup: Setup, sizes: list[int], rank: Rank, rerank: bool) -> None:
        super().__init__(setup.model.label, setup.model.recipe)
        self.sizes = sizes[::-1]
        self.rank = rank
        self.metric = setup.metrics[0]
        self.rerank = rerank and rank != "filter"
        if rank in ("model", "coefficient"):
            measure = None if rank == "model" else rank
            self.measure = model_importance.settle_measure(self.recipe.model.component, measure)
            self.complete = self.measure in model_importance.NEED_COMPLETE_FITS

    def cost(self, settings: Settings, rows: int, columns: int) -> float:
        return float(settings["size"])

    def fitted(self, states: Sequence[SubsetState], run: Run) -> Iterator[tuple[int, SubsetFit]]:
        first, places = states[0], {state.size: i for i, state in enumerate(states)}
        columns, values = np.arange(self.sizes[0]), np.empty(0)
        for size in (size for size in self.sizes if size >= min(places)):
            ranking = self.rerank or not len(values)
            columns, values = columns[:size], values[:size]
            needed = size in places or (ranking and self.rank not in ("filter", "permutation"))
            fit = first.fits.fit(columns) if needed else None
            if ranking:
                columns = np.sort(columns)
                values = self._importance(first, fit, columns, run)
                order = np.argsort(-values, kind="stable")
                columns, values = columns[order], values[order]
            if fit is not None and size in places:
                state = states[places[size]]
                state.columns = columns.tolist()
                state.importance = values.tolist()
                yield places[size], fit

    def _importance(
        self, state: SubsetState, fit: SubsetFit | None, columns: Array, run: Run
    ) -> Array:
        whole = state.sample
        if self.rank in ("model", "coefficient"):
            assert fit is not None
            found = model_importance.by_source(fit.pipeline, state.fits.inputs(fit), self.measure)
            names = [whole.x.columns[j].name for j in columns.tolist()]
            if not found.keys() <= set(names):
                raise FitError('A step makes new columns, so rank by "permutation" or "filter".')
            return np.array([found.get(name, 0.0) for name in names])
        if self.rank == "sensitivity":
            assert fit is not None
            return _sensitivities(state.fits, fit, whole, columns, run)
        sample = whole.with_x(whole.x.select(columns))
        return (
            strengths(sample, self.recipe.components).max(1)
            if self.rank == "filter"
            else self._losses(sample, run)
        )

    def _losses(self, sample: Sample, run: Run) -> Array:
        """It is judged on part of the training rows, never on the rows being scored."""
        groups = list(np.arange(len(sample.x.columns))[:, None])
        shuffling, run = Shuffling(groups, self.metric, _SHUFFLES), replace(run, kept=False)
        losses, called = [], []
        for fit, held_out in inner_splits(sample, _INNER_FOLDS, run.seed):
            train, scored = sample.take(fit), sample.take(held_out)
            [pipeline] = Fold(train, ()).fit([self.recipe], run)[1]
            if self.metric.needs == "label":
                called.append(shuffling.labels(pipeline, train, scored, run))
            else:
                losses.append(shuffling(pipeline, train, scored, run))
        if called:
            losses = [shuffling.pooled_losses(called, errors=False)[0]]
        if not (defined := [loss for loss in losses if not np.isnan(loss).all()]):
            # These rows cannot show what the model loses, so each column is judged alone.
            return _TIE_BREAK * strengths(sample, self.recipe.components).max(1)
        # A column without which the metric is undefined matters as much as any can.
        return np.nan_to_num(np.mean(defined, 0), nan=1.0)


def _sensitivities(
    fits: SubsetFits, fit: SubsetFit, sample: Sample, columns: Array, run: Run
) -> Array:
    def predict(x: Table, run: Run) -> Predictions:
        return fit.predict(fits.prepared(x), run)

    plan, x = Sensitivity(), sample.x
    curves = plan.curves(
        predict, x, sample.weights, columns.tolist(), sample.classes, sample.positive, run
    )
    shares = np.bincount(sample.y, sample.weights, sample.classes) if sample.classes else None
    pairs = zip(columns, curves, strict=True)
    return np.array([plan.size(curve, shares, not x.categorical[j]) for j, curve in pairs])


def _ranking_of(fitted: Predictor, train: Sample, held_out: Sample, run: Run) -> Ranking:
    state: SubsetState = sole_pipeline(fitted).state
    return Ranking(state.columns, state.importance)


@dataclass(frozen=True, repr=False, eq=False)
class Elimination(Selection):
    """A `Selection` whose candidates were sizes."""

    rule: Rule = "best"
    percent: float = 1.5

    def estimate(self, metric: str | None = None, **options: Unpack[EstimateOptions]) -> Estimate:
        """How well the final model should do on new rows. The options are `Study.estimate`'s."""
        picked = EstimateOptions(rule=self.rule, percent=self.percent)
        return super().estimate(metric, **(picked | options))

    def pick(self, rule: Rule, *, percent: float = 1.5) -> Elimination:
        """The same elimination at the size that another rule picks.

        Args:
            rule: A study's rule, such as `"one_se"`.
            percent: For the rule `"tolerance"`.
        """
        assert self.study is not None and self.setup is not None
        return _picked(self.setup, self.study, self.how, rule, percent)


def _picked(setup: Setup, study: Study, how: str, rule: Rule, percent: float) -> Elimination:
    results, names = study.results, setup.data.features
    winner = study.best(rule, percent=percent)
    totals, counts = np.zeros((2, len(names)))
    for candidate in results.finished():
        for split in results.resamples:
            columns, values = results.cells(candidate)[split.id].found
            totals[columns] += values
            counts[columns] += 1
    order = np.argsort(-totals / np.maximum(counts, 1), kind="stable")[: winner.params["size"]]
    by_split = [
        [names[j] for j in results.cells(winner)[s.id].found.columns] for s in results.resamples
    ]
    table, notes = tables.summary(results), []
    if "cause" in table:
        notes.append(f"Some sizes failed: {next(filter(None, table['cause']))}")
    if rule != "best":
        notes.append(f"The rule {rule} picked the size.")
    left_out = ("candidate", "model", "status", "seconds", "cause")
    by_size = {name: values for name, values in table.items() if name not in left_out}
    return Elimination(
        features=[names[j] for j in order],
        how=how,
        by_size=by_size,
        by_split=by_split,
        setup=setup,
        study=study,
        pandas=setup.data.schema.pandas,
        notes=notes,
        rule=rule,
        percent=percent,
    )


def _default_rank(measures: Sequence[str], has_steps: bool) -> Rank:
    if not measures or measures[0] == "coefficient":
        return "filter"
    if measures[0] not in model_importance.COMPARABLE:
        return "permutation"
    return "filter" if has_steps else "model"


def _default_sizes(columns: int) -> list[int]:
    if columns <= _EVERY_SIZE_UP_TO:
        return list(range(1, columns))
    return [*range(1, 8), *np.geomspace(8, columns, 10).round().astype(int).tolist()]


def rfe(
    model: ModelLike,
    data: Dataset,
    *,
    sizes: int | Iterable[int] | None = None,
    folds: FoldsLike | None = None,
    metric: MetricsLike | None = None,
    rank: Rank | None = None,
    rerank: bool = False,
    rule: Rule = "best",
    percent: float = 1.5,
    steps: StepsLike | None = None,
    seed: int = 0,
    workers: WorkersLike | None = None,
    progress: bool | None = None,
) -> Elimination:
    """Find how few columns a model needs, by dropping the least important inside each split.

    Args:
        model: A model with one value for each parameter, or its name for the defaults.
        data: The training rows.
        sizes: The numbers of columns to try. All the columns are always tried too.
        folds: As for `tune`.
        metric: As for `tune`.
        rank: A method of `importance`, or `"coefficient"`. By default `"permutation"` for
            trees and their ensembles, a linear model's own measure, and otherwise `"filter"`.
        rerank: Whether to rank again at each size, rather than once on all the columns.
        rule: A study's rule, to pick the size.
        percent: For the rule `"tolerance"`.
        steps: Preparation, learned on each subset.
        seed: Fixes the folds and every fit.
        workers: How many cores to use; by default, all.
        progress: Whether to show a progress bar.

    Examples:
        >>> data = fw.Dataset("data/mtcars.csv", "mpg", features=["wt", "qsec", "drat"])
        >>> fw.rfe("linear", data, folds=5, rule="one_se").features
        ['wt', 'qsec']
    """
    setup = Setup.of(
        "rfe",
        model=model,
        steps=steps,
        data=data,
        metric=metric,
        folds=folds,
        seed=seed,
        workers=workers,
    )
    columns, measures = len(setup.data.features), measures_of(setup.model.recipe.model.component)
    rank = _default_rank(measures, bool(steps)) if rank is None else rank
    require_choice("ranking", rank, Rank)
    tried = checked_sizes(_default_sizes(columns) or 1 if sizes is None else sizes, columns)
    tried = sorted({*tried, columns})
    family = _Eliminating(setup, tried, rank, rerank)
    study = setup.study(family, {"size": tried}, folds, _ranking_of, progress)
    name = described(setup.model.label, setup.model.params)
    again = " at each size" * family.rerank
    how = f"Elimination for {name}, ranking by {rank}{again} within {study.results.resamples.name},"
    return _picked(setup, study, how, rule, percent)
