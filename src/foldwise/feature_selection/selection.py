"""What elimination and subset search both give: some columns, and how well choosing them does."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypedDict, Unpack

import numpy as np
lazy from matplotlib.axes import Axes

from foldwise.data.dataset import Dataset
from foldwise.data.frames import Frame, TableLike, to_user
from foldwise.display.document import Block, Bullets, Columns, Grid, Result, number
from foldwise.display.progress import progress_bar
from foldwise.engine.fitting import Hook
from foldwise.engine.parallel.budget import WorkersLike
from foldwise.errors import FoldwiseError, listing, whole_number
from foldwise.fitted.model import FittedModel, fit_model
from foldwise.folds.supplied import FoldsLike
from foldwise.inference.intervals import Estimate
from foldwise.metrics.metric import Metric
from foldwise.models.family import Family
from foldwise.models.family import Grid as SearchGrid
from foldwise.results.candidate import CandidateLike
from foldwise.search.rules import Rule
from foldwise.study import arguments
from foldwise.study.arguments import Entry, Fixed, MetricsLike, ModelLike, StepsLike
from foldwise.study.procedure import Procedure
from foldwise.study.study import Study
lazy from foldwise.display.plots.features import profile

_MOST_SHOWN = 30
# The whole default run on every subset would take too long. This member suits nearly any table.
_FOR_THE_DEFAULT_RUN = "boosting"


class EstimateOptions(TypedDict, total=False):
    """The options of `Study.estimate`."""

    require: float | None
    nested: bool | FoldsLike
    rule: Rule
    percent: float
    candidate: CandidateLike | None
    level: float


@dataclass(frozen=True)
class Setup:
    """A model with one setting, and the rows and metrics to judge its subsets by."""

    data: Dataset
    model: Fixed
    metrics: list[Metric]
    seed: int
    workers: WorkersLike | None

    @classmethod
    def of(
        cls,
        action: str,
        *,
        model: ModelLike,
        steps: StepsLike | None,
        data: Dataset | TableLike,
        metric: MetricsLike | None,
        folds: FoldsLike | None,
        seed: int,
        workers: WorkersLike | None,
    ) -> Setup:
        metrics = arguments.as_metrics(metric)
        if isinstance(model, str) and model in ("auto", "ensemble"):
            model = _FOR_THE_DEFAULT_RUN
        data, fixed = arguments.one_setting(model, steps, data, action, metrics)
        ranks = fixed.recipe.model.component.ranks
        return cls(
            data, fixed, arguments.settle_metrics(metrics, data, folds, ranks), seed, workers
        )

    def study(
        self,
        family: Family,
        grid: SearchGrid,
        folds: FoldsLike | None,
        hook: Hook,
        progress: bool | None,
    ) -> Study:
        """Resample a way of choosing columns, as a model."""
        entries = [Entry(family.name, family(**grid), by_name=False)]
        procedure = Procedure(
            entries=entries,
            steps=[],
            metrics=self.metrics,
            folds=folds,
            search=None,
            widen=False,
            seed=self.seed,
            workers=self.workers,
            hook=hook,
        )
        with progress_bar(progress) as report:
            tuned = procedure.run(self.data.sample, report)
        return Study(self.data, replace(tuned, edges=()), procedure)


def checked_sizes(sizes: int | Iterable[int], columns: int) -> list[int]:
    listed = list(sizes) if isinstance(sizes, Iterable) else [sizes]
    if not listed:
        raise FoldwiseError("sizes is empty. Give at least one number of columns.")
    return sorted({whole_number("A size", size, 1, columns) for size in listed})


@dataclass(frozen=True, repr=False, eq=False)
class Selection(Result):
    """Chosen columns.

    Attributes:
        features: Their names.
        how: The method, in words.
        study: The resampling that scored the method; None if there was no target.
    """

    features: list[str]
    how: str
    by_size: Columns  # `size`, then the criterion, then anything else
    by_split: Sequence[Sequence[str]]  # what the method chose from each split's training rows
    setup: Setup | None
    study: Study | None
    pandas: bool
    notes: Sequence[str] = ()

    def table(self) -> Frame:
        """A row for each size, with the pick marked in `chosen`."""
        chosen = [size == len(self.features) for size in self._sizes]
        return to_user({**self.by_size, "chosen": chosen}, self.pandas)

    def frequencies(self) -> Frame:
        """For each column that was ever chosen, the `share` of the splits that chose it."""
        return to_user(self._frequencies(), self.pandas)

    def estimate(self, metric: str | None = None, **options: Unpack[EstimateOptions]) -> Estimate:
        """How well the final model should do on new rows. The options are `Study.estimate`'s."""
        assert self.study is not None
        return self.study.estimate(metric, **options)

    def fit(self) -> FittedModel:
        """The model, fitted on all the rows. It needs only the chosen columns to predict."""
        if self.setup is None:
            raise FoldwiseError("There was no model to fit. Pass features= to a Dataset.")
        setup, data = self.setup, self.setup.data
        data = data.with_features(name for name in data.features if name in self.features)
        model = fit_model(*setup.model, data, setup.seed, setup.workers)
        return replace(model, metrics=setup.metrics)

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """The criterion against the number of columns, with the baseline and the pick."""
        name = list(self.by_size)[1]
        baseline = self.study.baseline.get(name) if self.study else None
        values = np.array(self.by_size[name], float)
        errors = (
            np.array(self.by_size[f"{name}_se"], float) if f"{name}_se" in self.by_size else None
        )
        return profile(self._sizes, values, errors, len(self.features), name, baseline, ax)

    def blocks(self) -> list[Block]:
        count = len(self.features)
        pick = self._sizes.index(count)
        start = max(pick + 5 - _MOST_SHOWN, 0)
        shown = {
            name: [
                listing(v, 4) if isinstance(v, list) else v for v in values[start:][:_MOST_SHOWN]
            ]
            for name, values in self.by_size.items()
            if not name.endswith("_sd")
        }
        findings = self.study.findings if self.study else []
        return [
            f"{self.how} chose {count:,} column{'s' * (count != 1)}: {listing(self.features, 30)}.",
            Bullets([*findings, *self.notes]),
            Grid(shown, pick - start),
            self._expectation(),
            f"How often each column was chosen, in {len(self.by_split):,} splits:",
            Grid({name: values[:_MOST_SHOWN] for name, values in self._frequencies().items()}),
        ]

    @property
    def _sizes(self) -> list[int]:
        return np.asarray(self.by_size["size"]).tolist()

    def _expectation(self) -> str:
        assert self.study is not None
        baseline = number(self.study.baseline[self.study.metric])
        return f"Expect on new rows: {self.estimate()} The baseline scores {baseline}."

    def _frequencies(self) -> Columns:
        counts = Counter(dict.fromkeys(self.features, 0))
        counts.update(name for names in self.by_split for name in names)
        names, kept = [name for name, _ in counts.most_common()], set(self.features)
        return {
            "feature": names,
            "share": [counts[name] / len(self.by_split) for name in names],
            "chosen": [name in kept for name in names],
        }
