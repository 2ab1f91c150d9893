"""`fw.subsets`: search for the best columns, and score the search itself on rows it never saw."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, Unpack

import numpy as np

from foldwise.arrays import unique
from foldwise.components import Run
from foldwise.data.dataset import Dataset
from foldwise.data.frames import TableLike
from foldwise.data.sample import Sample
from foldwise.display.document import Columns
from foldwise.display.naming import described
from foldwise.engine.parallel.budget import WorkersLike, single_threaded_libraries
from foldwise.errors import FitError, FoldwiseError, require_choice, unknown, whole_number
from foldwise.feature_selection.criteria import Bic, Criterion, Explained, Resampled, Subset
from foldwise.feature_selection.redundancy import predictors
from foldwise.feature_selection.selection import EstimateOptions, Selection, Setup, checked_sizes
from foldwise.feature_selection.subset_fits import OnSubsets, SubsetFit, SubsetState
from foldwise.feature_selection.subset_searches import (
    SEARCHES,
    ScoredSubset,
    SearchName,
    SearchState,
)
from foldwise.folds.supplied import FoldsLike, as_scheme
from foldwise.inference.intervals import LEVEL, Estimate
from foldwise.inference.paired import paired_difference
from foldwise.inspection.univariate import strengths
from foldwise.pipeline.predictor import Predictor
from foldwise.pipeline.recipe import sole_pipeline
from foldwise.study import resampling
from foldwise.study.arguments import MetricsLike, ModelLike, StepsLike

_FOLDS = 5
# For each size that was reached: its best merit, and those columns of the sample.
type Found = dict[int, ScoredSubset]
type CriterionName = Literal["metric", "bic", "variance"]
_MOST_SEARCHED, _FEWEST_SCREENED = 200, 20


@dataclass(frozen=True, kw_only=True)
class SubsetSearch:
    """One search with its criterion, to be run on any rows."""

    setup: Setup | None
    search: SearchName
    criterion: CriterionName
    sizes: list[int]
    screen: int
    inner: FoldsLike | None
    budget: int
    seed: int

    def run(self, sample: Sample) -> tuple[Criterion, Found]:
        columns = np.arange(len(sample.x.columns))
        if self.screen < len(columns):
            components = self.setup.model.recipe.components if self.setup else []
            strength = strengths(sample, components).max(1)
            columns = np.sort(np.argsort(-strength, kind="stable")[: self.screen])
            sample = sample.with_x(sample.x.select(columns))
        with single_threaded_libraries():
            criterion = self._criterion(sample)
            state = self._searched(criterion, len(columns))
            if criterion.pooled:
                # The subsets that were tried first were scored another way.
                state = self._searched(criterion, len(columns))
        if state.winner.merit == -math.inf:
            raise FitError(f"No subset has a score. {state.criterion.failure or 'Add rows.'}")
        reached = {size: entry for size, entry in state.best.items() if entry.columns}
        return state.criterion, {
            size: entry._replace(columns=tuple(columns[list(entry.columns)].tolist()))
            for size, entry in reached.items()
        }

    def _searched(self, criterion: Criterion, columns: int) -> SearchState:
        state = SearchState(criterion, columns, self.sizes, self.budget, self.seed)
        SEARCHES[self.search](state)
        return state

    def _criterion(self, sample: Sample) -> Criterion:
        if self.criterion != "metric":
            return Bic(sample) if self.criterion == "bic" else Explained(sample)
        assert self.setup is not None
        return Resampled(self.setup, sample, folds_or_default(self.inner, sample))


def folds_or_default(folds: FoldsLike | None, sample: Sample) -> FoldsLike:
    return min(_FOLDS, resampling.default_folds(sample)) if folds is None else folds


def winner(found: Found) -> Subset:
    return max(found.values(), key=lambda entry: entry.merit).columns


def by_size(criterion: Criterion, found: Found, names: list[str]) -> Columns:
    return {
        "size": list(found),
        criterion.name: [criterion.sign * merit for merit, _ in found.values()],
        "features": [[names[j] for j in subset] for _, subset in found.values()],
    }


@dataclass(frozen=True, repr=False, eq=False)
class _Summarising(Selection):
    """With no target, what is estimated is the share of variance explained."""

    explained: Estimate = field(kw_only=True)

    def estimate(self, metric: str | None = None, **options: Unpack[EstimateOptions]) -> Estimate:
        return self.explained

    def _expectation(self) -> str:
        return f"Expect them to explain this share of the variance of new rows: {self.explained}."


def summarise(data: Dataset | TableLike, plan: SubsetSearch, folds: FoldsLike | None) -> Selection:
    x, pandas = predictors(data)
    plain = Sample(x, y=np.zeros(len(x)), labels=(), positive=1, rows=np.arange(len(x)))
    sample = data.sample if isinstance(data, Dataset) else plain
    resamples = as_scheme(folds_or_default(folds, sample), sample.time is not None).draw(
        sample, plan.seed
    )
    if not resamples.has_spread:
        raise FoldwiseError(
            "The variance criterion needs several splits of several rows. Use vfold."
        )
    chosen, shares = [], []
    for split in resamples:
        criterion, found = plan.run(sample.take(split.fit_rows(len(sample))))
        assert isinstance(criterion, Explained)
        subset, held_out = winner(found), sample.take(split.held_out)
        chosen.append([x.columns[j].name for j in subset])
        shares.append(criterion.on_new_rows(subset, held_out.x, held_out.row_weights))
    mean = paired_difference(
        np.array(shares), "corrected", resamples.independent, resamples.held_out_ratio
    )
    low, high = mean.interval(LEVEL)
    explained = Estimate(mean.value, low, min(high, 1.0), f"from {resamples.name}")
    criterion, found = plan.run(sample)
    how = f"The {plan.search} search, by the variance explained,"
    return _Summarising(
        features=[x.columns[j].name for j in winner(found)],
        how=how,
        by_size=by_size(criterion, found, x.names),
        by_split=chosen,
        setup=None,
        study=None,
        pandas=pandas,
        explained=explained,
    )


class _Searching(OnSubsets):
    """Its fit is the whole search, and then the model on the columns that it found."""

    parameters = ()
    delegates = True

    def __init__(self, setup: Setup, plan: SubsetSearch) -> None:
        super().__init__(setup.model.label, setup.model.recipe)
        self.plan = plan

    def fitted(self, states: Sequence[SubsetState], run: Run) -> Iterator[tuple[int, SubsetFit]]:
        [state] = states
        if not state.columns:
            sample = state.sample
            if len(unique(sample.rows)) < len(sample):
                raise FitError("Splits that repeat rows would leak within the search. Use vfold.")
            _, found = self.plan.run(sample)
            state.columns = winner(found)
        return super().fitted(states, run)


def _columns_of(fitted: Predictor, train: Sample, held_out: Sample, run: Run) -> Subset:
    return tuple(sole_pipeline(fitted).state.columns)


def _default_sizes(search: str, columns: int, rows: int) -> list[int]:
    most = {"exhaustive": 10 if columns <= 30 else 5, "backward": columns}.get(search, 20)
    return list(range(1, max(min(most, columns, rows // 2), 1) + 1))


def subsets(
    model: ModelLike | None,
    data: Dataset | TableLike,
    *,
    search: SearchName = "forward",
    criterion: CriterionName | None = None,
    sizes: int | Iterable[int] | None = None,
    folds: FoldsLike | None = None,
    inner: FoldsLike | None = None,
    metric: MetricsLike | None = None,
    screen: int | None = None,
    budget: int = 2000,
    steps: StepsLike | None = None,
    seed: int = 0,
    workers: WorkersLike | None = None,
    progress: bool | None = None,
) -> Selection:
    """Search for the best subset of the columns.

    Args:
        model: A model with one value for each parameter, or its name; None if there is no target.
        data: The training rows. With no model, any table.
        search: `"forward"`, `"backward"`, `"exhaustive"`, `"genetic"` or `"annealing"`.
        criterion: The resampled `"metric"`, which is the default with a model; `"bic"`, for the
            model `linear`; or, with no model, the share of the table's `"variance"` explained.
        sizes: The numbers of columns that may be chosen. Needed for `"variance"`.
        folds: The outer splits, on each of which the whole search is run. By default 5.
        inner: The folds that score a subset within the search. By default 5.
        metric: As for `tune`.
        screen: Search only this many columns: the strongest alone, within each split. By default
            half the rows, but at least 20 and at most 200.
        budget: About how many subsets a genetic or annealing search tries.
        steps: Preparation, learned on each subset.
        seed: Fixes the folds, the search and every fit.
        workers: How many cores to use; by default, all.
        progress: Whether to show a progress bar.

    Examples:
        >>> data = fw.Dataset("data/mtcars.csv", "mpg")
        >>> fw.subsets("linear", data, search="exhaustive", criterion="bic").features
        ['wt', 'qsec', 'am']
    """
    criterion = criterion or ("variance" if model is None else "metric")
    if search not in SEARCHES:
        raise unknown("search", search, SEARCHES)
    require_choice("criterion", criterion, CriterionName)
    whole_number("budget", budget, 1, 10_000_000)
    if (model is None) != (criterion == "variance"):
        raise FoldwiseError(
            'The criterion "variance" takes None as the model, and the others take a model.'
        )
    if model is None:
        if sizes is None:
            raise FoldwiseError(
                "More columns always explain more. Say how many to keep with sizes=."
            )
        columns = len(predictors(data)[0].columns)
        plan = SubsetSearch(
            setup=None,
            search=search,
            criterion=criterion,
            sizes=checked_sizes(sizes, columns),
            screen=columns,
            inner=None,
            budget=budget,
            seed=seed,
        )
        return summarise(data, plan, folds)
    setup = Setup.of(
        "subsets",
        model=model,
        steps=steps,
        data=data,
        metric=metric,
        folds=folds,
        seed=seed,
        workers=workers,
    )
    sample, names = setup.data.sample, setup.data.features
    if criterion == "bic" and (setup.model.recipe.model.component.name != "linear" or steps):
        raise FoldwiseError('BIC is for the model "linear" with no steps. Use criterion="metric".')
    asked = None if sizes is None else checked_sizes(sizes, len(names))
    usual = min(max(len(sample) // 2, _FEWEST_SCREENED), _MOST_SEARCHED)
    searched = min(
        usual if screen is None else whole_number("screen", screen, 1, 10**9), len(names)
    )
    searched = max(searched, *asked or [1])
    allowed = asked or _default_sizes(search, searched, len(sample))
    plan = SubsetSearch(
        setup=setup,
        search=search,
        criterion=criterion,
        sizes=allowed,
        screen=searched,
        inner=inner,
        budget=budget,
        seed=seed,
    )
    rule, found = plan.run(sample)
    study = setup.study(
        _Searching(setup, plan), {}, folds_or_default(folds, sample), _columns_of, progress
    )
    cells, resamples = study.results.cells(study.results.candidates[0]), study.results.resamples
    chosen = [[names[j] for j in cells[split.id].found] for split in resamples]
    notes = [
        f"The table's {rule.name} guided the search, so it flatters it. "
        f"The estimate is from running the whole search again on {resamples.name}."
    ]
    if searched < len(names):
        notes.append(
            f"Of {len(names):,} columns, each search took the {searched} that were strongest alone."
        )
    name = described(setup.model.label, setup.model.params)
    how = f"The {search} search for {name}, by {rule.name},"
    return Selection(
        features=[names[j] for j in winner(found)],
        how=how,
        by_size=by_size(rule, found, names),
        by_split=chosen,
        setup=setup,
        study=study,
        pandas=setup.data.schema.pandas,
        notes=notes,
    )
