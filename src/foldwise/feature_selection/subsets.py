"""`fw.subsets`: search for the best columns, and score the search itself on rows it never saw."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.arrays import State
from foldwise.components import Run
from foldwise.data.dataset import Dataset
from foldwise.data.sample import Sample
from foldwise.display.naming import described
from foldwise.engine.parallel.budget import single_threaded_libraries
from foldwise.errors import FitError, FoldwiseError, unknown, whole_number
from foldwise.feature_selection.criteria import Bic, Criterion, Explained, Resampled, Subset
from foldwise.feature_selection.redundancy import predictors
from foldwise.feature_selection.selection import Selection, Setup, checked_sizes
from foldwise.feature_selection.subset_fits import OnSubsets, SubsetFit
from foldwise.feature_selection.subset_searches import SEARCHES, Board
from foldwise.folds.supplied import as_scheme
from foldwise.inference.intervals import LEVEL, Estimate
from foldwise.inference.paired import paired_difference
from foldwise.inspection.univariate import strengths
from foldwise.pipeline.predictor import Predictor
from foldwise.pipeline.recipe import sole_pipeline
from foldwise.study import resampling

_FOLDS = 5
# For each size that was reached: its best merit, and those columns of the sample.
Found = dict[int, tuple[float, Subset]]
CRITERIA = ("metric", "bic", "variance")
_MOST_SEARCHED, _FEWEST_SCREENED = 200, 20


@dataclass(frozen=True)
class SubsetSearch:
    setup: Setup | None
    search: str
    criterion: str
    sizes: list[int]
    screen: int
    inner: Any
    budget: int
    seed: int

    def run(self, sample: Sample) -> tuple[Criterion, Found]:
        columns = np.arange(len(sample.x.columns))
        if self.screen < len(columns):
            columns = np.sort(np.argsort(-strengths(sample).max(1), kind="stable")[: self.screen])
            sample = sample.with_x(sample.x.select(columns))
        with single_threaded_libraries():
            criterion = self._criterion(sample)
            board = self._searched(criterion, len(columns))
            if criterion.pooled:
                # The subsets that were tried first were scored another way.
                board = self._searched(criterion, len(columns))
        if board.winner[0] == -math.inf:
            raise FitError(f"No subset has a score. {board.criterion.failure or 'Add rows.'}")
        reached = {size: entry for size, entry in board.best.items() if entry[1]}
        return board.criterion, {
            n: (m, tuple(columns[list(s)].tolist())) for n, (m, s) in reached.items()
        }

    def _searched(self, criterion: Criterion, columns: int) -> Board:
        board = Board(criterion, columns, self.sizes, self.budget, self.seed)
        SEARCHES[self.search](board)
        return board

    def _criterion(self, sample: Sample) -> Criterion:
        if self.criterion != "metric":
            return Bic(sample) if self.criterion == "bic" else Explained(sample)
        assert self.setup is not None
        return Resampled(self.setup, sample, folds_or_default(self.inner, sample))


def folds_or_default(folds: Any, sample: Sample) -> Any:
    return min(_FOLDS, resampling.default_folds(sample)) if folds is None else folds


def winner(found: Found) -> Subset:
    return max(found.values(), key=lambda entry: entry[0])[1]


def by_size(criterion: Criterion, found: Found, names: list[str]) -> dict[str, list[Any]]:
    return {
        "size": list(found),
        criterion.name: [criterion.sign * merit for merit, _ in found.values()],
        "features": [[names[j] for j in subset] for _, subset in found.values()],
    }


@dataclass(frozen=True, repr=False, eq=False)
class _Summarising(Selection):
    """With no target, what is estimated is the share of variance explained."""

    explained: Estimate | None = None

    def estimate(self, metric: str | None = None, **options: Any) -> Any:
        return self.explained

    def _expectation(self) -> str:
        return f"Expect them to explain this share of the variance of new rows: {self.explained}."


def summarise(data: Any, plan: SubsetSearch, folds: Any) -> Selection:
    x, pandas = predictors(data)
    plain = Sample(x, np.zeros(len(x)), (), 1, np.arange(len(x)))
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
    features, table = [x.columns[j].name for j in winner(found)], by_size(criterion, found, x.names)
    how = f"The {plan.search} search, by the variance explained,"
    return _Summarising(features, how, table, chosen, None, None, pandas, explained=explained)


class _Searching(OnSubsets):
    """Its fit is the whole search, and then the model on the columns that it found."""

    parameters = ()
    delegates = True

    def __init__(self, setup: Setup, plan: SubsetSearch) -> None:
        super().__init__(setup.model.label, setup.model.recipe)
        self.plan = plan

    def fitted(self, states: Sequence[State], run: Run) -> Iterator[tuple[int, SubsetFit]]:
        [state] = states
        if "columns" not in state:
            sample = state["sample"]
            if len(np.unique(sample.rows)) < len(sample):
                raise FitError("Splits that repeat rows would leak within the search. Use vfold.")
            state["columns"] = winner(self.plan.run(sample)[1])
        return super().fitted(states, run)


def _columns_of(fitted: Predictor, train: Sample, held_out: Sample, run: Run) -> Subset:
    return tuple(sole_pipeline(fitted).state["columns"])


def _default_sizes(search: str, columns: int, rows: int) -> list[int]:
    most = {"exhaustive": 10 if columns <= 30 else 5, "backward": columns}.get(search, 20)
    return list(range(1, max(min(most, columns, rows // 2), 1) + 1))


def subsets(
    model: Any,
    data: Any,
    *,
    search: str = "forward",
    criterion: str | None = None,
    sizes: Any = None,
    folds: Any = None,
    inner: Any = None,
    metric: Any = None,
    screen: int | None = None,
    budget: int = 2000,
    steps: Any = None,
    seed: int = 0,
    workers: Any = None,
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
    """
    criterion = criterion or ("variance" if model is None else "metric")
    for kind, name, choices in (("search", search, SEARCHES), ("criterion", criterion, CRITERIA)):
        if name not in choices:
            raise unknown(kind, name, choices)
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
            None, search, criterion, checked_sizes(sizes, columns), columns, None, budget, seed
        )
        return summarise(data, plan, folds)
    setup = Setup.of("subsets", model, steps, data, metric, folds, seed, workers)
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
    plan = SubsetSearch(setup, search, criterion, allowed, searched, inner, budget, seed)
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
    features, table = [names[j] for j in winner(found)], by_size(rule, found, names)
    return Selection(features, how, table, chosen, setup, study, setup.data.schema.pandas, notes)
