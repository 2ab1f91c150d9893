"""`fw.importance`, and the ranking of columns that it gives."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
lazy from matplotlib.axes import Axes

from foldwise.arrays import Array, unique
from foldwise.components import Run
from foldwise.data.columns import decode
from foldwise.data.dataset import Dataset
from foldwise.data.frames import Frame, TableLike, find_column, to_user
from foldwise.data.roles import as_names
from foldwise.data.sample import Sample, row_hashes
from foldwise.data.schema import Schema
from foldwise.data.target import label_names
from foldwise.display.document import Block, Bullets, Columns, Grid, Result
from foldwise.display.naming import described
from foldwise.engine.engine import rerun
from foldwise.engine.parallel.budget import run_alone
from foldwise.ensemble.blend import is_averaged
from foldwise.errors import FoldwiseError, listing, require_choice, unknown, whole_number
from foldwise.fitted.explaining import given_rows
from foldwise.fitted.model import FittedModel
from foldwise.inference.intervals import LEVEL, critical
from foldwise.inference.paired import paired_difference
from foldwise.inspection import model_importance
from foldwise.inspection.model_importance import ModelMeasure
from foldwise.inspection.permutation import MOST_ROWS, Shuffling, correlated_groups, date_parts
from foldwise.inspection.sensitivity import (
    Centre,
    Curve,
    Design,
    Sensitivity,
    SensitivityMeasure,
    Spacing,
)
from foldwise.inspection.univariate import strengths
from foldwise.metrics.metric import Metric
from foldwise.pipeline.predictor import Predictor
from foldwise.results.candidate import CandidateLike
from foldwise.study import arguments, resampling
from foldwise.study.arguments import MetricsLike
from foldwise.study.study import Study
lazy from foldwise.display.plots import features

_MOST_SHOWN, _MOST_NAMED, _MOST_CURVES = 30, 4, 9
type ImportanceMethod = Literal["permutation", "model", "sensitivity", "filter"]


def group_name(names: Sequence[str]) -> str:
    if len(names) <= _MOST_NAMED:
        return " + ".join(names)
    return f"{names[0]} + {len(names) - 1} more"


@dataclass(frozen=True, repr=False, eq=False)
class Importance(Result):
    """Index it by a column's name to get its importance, or its group's.

    Attributes:
        method: `"permutation"`, `"model"`, `"sensitivity"` or `"filter"`.
        meaning: What the numbers are, in words.
        members: The columns behind each value. Correlated ones may share a value.
    """

    method: ImportanceMethod
    meaning: str
    schema: Schema
    members: Sequence[Sequence[str]]
    values: Array
    more: dict[str, Array] = field(default_factory=dict)  # further columns of the table
    notes: Sequence[str] = ()
    curves: Sequence[Curve] = ()
    scaled: bool = False

    def __getitem__(self, name: str) -> float:
        for names, value in zip(self.members, self._on_scale(self.values), strict=True):
            if name in names or name == group_name(names):
                return float(value)
        raise unknown("column", name, [one for names in self.members for one in names])

    @property
    def features(self) -> list[str]:
        """The names that the table shows, the most important first."""
        return [group_name(self.members[i]) for i in self._order]

    @property
    def clearly_useful(self) -> list[str]:
        """Those whose importance, or all of its interval, is above 0."""
        lows = self.more.get("low", self.values)[self._order]
        return [name for name, low in zip(self.features, lows, strict=True) if low > 0]

    @property
    def groups(self) -> dict[str, list[str]]:
        """The columns that were shuffled together, by the name that the table shows."""
        return {group_name(names): list(names) for names in self.members if len(names) > 1}

    def table(self) -> Frame:
        """`feature` and `importance`, the greatest first; with `low` and `high` for permutation."""
        return to_user(self.columns(), self.schema.pandas)

    def columns(self) -> Columns:
        return {
            "feature": self.features,
            **{k: v[self._order].tolist() for k, v in self._numbers.items()},
        }

    def responses(self, feature: str) -> Frame:
        """For a sensitivity analysis: the prediction at each value that a column was given.

        Args:
            feature: The column.
        """
        return to_user(self._responses(feature), self.schema.pandas)

    def plot(
        self,
        kind: Literal["ranked", "responses"] = "ranked",
        *,
        top: int = _MOST_SHOWN,
        feature: str | None = None,
        ax: Axes | None = None,
    ) -> Axes | Array:
        """A bar for each column, or the curves of a sensitivity analysis.

        Args:
            kind: `"ranked"` or `"responses"`.
            top: How many columns to show.
            feature: The one column whose response to draw.
            ax: The matplotlib axes to draw on. By default, new ones.
        """
        shown = self._order[:top]
        names = self.features[:top]
        if kind == "ranked":
            numbers = {name: values[shown] for name, values in self._numbers.items()}
            ends = (numbers["low"], numbers["high"]) if "low" in numbers else None
            label = "importance, 0 to 100" if self.scaled else "importance"
            return features.ranked(names, numbers["importance"], ends, label, ax)
        if kind != "responses":
            raise unknown("plot", kind, ["ranked", "responses"])
        names = [feature] if feature else names[: _MOST_CURVES if ax is None else 1]
        target = self.schema.target
        label = "probability" if target.labels else target.name
        return features.responses({name: self._responses(name) for name in names}, label, ax)

    def blocks(self) -> list[Block]:
        scale = " It is scaled to run from 0 to 100." * self.scaled
        shown = {name: values[:_MOST_SHOWN] for name, values in self.columns().items()}
        unnamed = [
            f"{name} is {listing(names)}."
            for name, names in self.groups.items()
            if len(names) > _MOST_NAMED and name in shown["feature"][:10]
        ]
        rest = len(self.values) - _MOST_SHOWN
        return [
            f"A column's importance is {self.meaning}.{scale}",
            Bullets([*self.notes, *unnamed]),
            Grid(shown, one_scale="share" not in shown),
            *[f"There are {rest:,} more; table() has them all."] * (rest > 0),
        ]

    @property
    def _numbers(self) -> dict[str, Array]:
        more = {k: self._on_scale(v) if k in ("low", "high") else v for k, v in self.more.items()}
        return {"importance": self._on_scale(self.values), **more}

    @property
    def _order(self) -> Array:
        return np.argsort(-self.values, kind="stable")

    def _on_scale(self, values: Array) -> Array:
        if not self.scaled:
            return values
        low, high = np.nanmin(self.values), np.nanmax(self.values)
        return 100 * (values - low) / (high - low or 1)

    def _responses(self, feature: str) -> Columns:
        if not self.curves:
            raise FoldwiseError(
                'Only method="sensitivity" has responses. Use it, or plot "ranked".'
            )
        curves = {names[0]: curve for names, curve in zip(self.members, self.curves, strict=True)}
        if feature not in curves:
            raise unknown("column", feature, curves)
        column, values, responses = curves[feature]
        names = [f"p_{name}" for name in label_names(self.schema.target.labels)]
        outputs = zip(names or ("low", "predicted", "high"), responses.T.tolist(), strict=True)
        return {"value": decode(values, column).to_list(), **dict(outputs)}


def importance(
    subject: Study | FittedModel | Dataset,
    data: Dataset | TableLike | None = None,
    method: ImportanceMethod = "permutation",
    *,
    scale: bool = False,
    parts: bool = False,
    candidate: CandidateLike | None = None,
    metric: MetricsLike | None = None,
    repeats: int = 5,
    rows: int | None = None,
    together: float | None = 0.9,
    measure: ModelMeasure | SensitivityMeasure | None = None,
    design: Design = "single",
    levels: int = 7,
    spacing: Spacing = "even",
    centre: Centre = "mean",
    columns: Iterable[str] | None = None,
) -> Importance:
    """Rank the columns by how much they matter.

    Args:
        subject: A study or a fitted model; or, for `"filter"`, a `Dataset`.
        data: The rows to judge on. A study uses its own held-out rows unless given others.
        method: `"permutation"`, `"model"` (its own measure), `"sensitivity"` or `"filter"`.
        scale: Whether to scale the values to run from 0 to 100.
        parts: For permutation: whether to add each date's hour, weekday and week. For a model's
            own measure: whether to list its inputs, in place of the columns they were made from.
        candidate: Which of a study's candidates. By default, the winner.
        metric: For permutation. By default, the study's first.
        repeats: For permutation: how many times each column is shuffled.
        rows: For permutation: about how many to use. By default, up to 20,000 in each split.
        together: For permutation: columns this correlated are shuffled as one. None parts them.
        measure: For a model, one of its own. For sensitivity: `"deviation"` (the default),
            `"variance"`, `"range"` or `"gradient"`.
        design: For sensitivity: vary one column of a typical row (`"single"`) or of real rows
            (`"data"`), or vary all at once (`"global"`).
        levels: For sensitivity: how many values a numeric column takes.
        spacing: For sensitivity: those values are `"even"` or at each `"quantile"`.
        centre: For sensitivity: the typical row has each column's `"mean"` or `"median"`.
        columns: For sensitivity: the columns to vary. By default, all.

    Examples:
        >>> data = fw.Dataset("data/mtcars.csv", "mpg", features=["wt", "qsec", "drat"])
        >>> ranking = fw.importance(fw.tune("linear", data, folds=5))
        >>> ranking.table()["feature"].to_list()
        ['wt', 'qsec', 'drat']
    """
    require_choice("importance method", method, ImportanceMethod)
    if together is not None and not 0 < together <= 1:
        raise FoldwiseError(f"together is a correlation above 0 and up to 1, not {together}.")
    if isinstance(subject, Dataset) and method == "filter":
        return replace(_filter(subject), scaled=scale)
    if not isinstance(subject, Study | FittedModel):
        raise FoldwiseError(
            f"Cannot find importance in a {type(subject).__name__}. Give a study or a fitted "
            'model; or a Dataset, with method="filter".'
        )
    if isinstance(subject, Study) and (data is None or _is_study_data(subject, data)):
        subject.attach(data if isinstance(data, Dataset) else None)
        data = subject.data
    if method == "filter":
        found = _filter(_labelled(subject, data))
    elif method == "permutation":
        whole_number("repeats", repeats, 1, 1000)
        rows = None if rows is None else whole_number("rows", rows, 1, 10**9)
        if isinstance(subject, Study) and data is subject.data:
            found = _on_splits(subject, candidate, metric, repeats, together, parts, rows)
        else:
            model = _fitted(subject, candidate)
            found = _on_rows(model, data, metric, repeats, together, parts, rows)
    elif method == "model":
        found = _model_importance(_fitted(subject, candidate), measure, parts)
    else:
        plan = Sensitivity(
            measure=measure or "deviation",
            design=design,
            levels=levels,
            spacing=spacing,
            centre=centre,
        )
        found = _sensitivity(_fitted(subject, candidate), data, plan, as_names(columns))
    return replace(found, scaled=scale)


def _is_study_data(study: Study, data: object) -> bool:
    return isinstance(data, Dataset) and study.as_own(data) is not None


def _fitted(subject: Study | FittedModel, candidate: CandidateLike | None) -> FittedModel:
    return subject.fit(candidate) if isinstance(subject, Study) else subject


def _required(data: Dataset | TableLike | None, method: str) -> Dataset | TableLike:
    if data is None:
        raise FoldwiseError(
            f'The method "{method}" needs rows, and a fitted model holds none. Give them as data=, '
            'or pass the study, or use method="model".'
        )
    return data


def _labelled(subject: Study | FittedModel, data: Dataset | TableLike | None) -> Dataset:
    data = _required(data, "filter")
    if isinstance(data, Dataset):
        return data
    model = _fitted(subject, None)
    return Dataset.restored(model.schema, model.labelled_rows(data)[0])


def _filter(data: Dataset) -> Importance:
    data = arguments.settle_task(data, [], [])
    values, names = strengths(data.sample), label_names(data.classes)
    meaning = "its own AUC" if names else "the absolute t statistic of a line through it alone"
    by_class = {f"auc_{name}": values[:, k] for k, name in enumerate(names) if len(names) > 2}
    members = [[name] for name in data.features]
    return Importance(
        "filter", meaning, data.schema, members=members, values=values.max(1), more=by_class
    )


def _model_importance(model: FittedModel, measure: str | None, parts: bool) -> Importance:
    row = model.training.typical_row(model.schema.features)
    found, meaning, notes = model_importance.measured(model.predictor, row, measure, parts)
    if found.keys() <= set(model.features):
        found = dict.fromkeys(model.features, 0.0) | found
    notes.append("This is measured on the training rows, where noise can look useful.")
    members, values = [[name] for name in found], np.array(list(found.values()))
    meaning = f"{meaning}, in {model.name}"
    return Importance("model", meaning, model.schema, members, values, notes=notes)


def _sensitivity(
    model: FittedModel, data: Dataset | TableLike | None, plan: Sensitivity, wanted: list[str]
) -> Importance:
    predictor = model.predictor
    x, weights, _ = given_rows(_required(data, "sensitivity"), model.schema, predictor, "to vary")
    names = [find_column(name, model.features) for name in wanted] or model.features
    varied = [x.names.index(name) for name in names] if wanted else range(len(names))
    curves = run_alone(
        lambda run: plan.curves(
            model.predictions, x, weights, varied, predictor.classes, predictor.positive, run
        ),
        model.seed,
        model.workers,
    )
    shares = model.plain_answer if predictor.classes else None
    pairs = zip(varied, curves, strict=True)
    values = np.array([plan.size(curve, shares, not x.categorical[j]) for j, curve in pairs])
    meaning = f"the {plan.measure} of the predictions of {model.name}, as it runs over its range"
    members = [[name] for name in names]
    more = {"share": values / (values.sum() or 1)}
    return Importance(
        "sensitivity",
        meaning,
        model.schema,
        members=members,
        values=values,
        more=more,
        curves=curves,
    )


def _shuffling(
    data: Dataset,
    given: MetricsLike | None,
    usual: Iterable[Metric],
    ranks: bool,
    repeats: int,
    together: float | None,
    parts: bool,
) -> Shuffling:
    metrics = arguments.as_metrics(given) or list(usual)
    arguments.settle_task(data, [], metrics)
    metric: Metric = arguments.settle_metrics(metrics[:1], data, None, ranks)[0]
    groups = correlated_groups(data.sample, together)
    return Shuffling(groups, metric, repeats, date_parts(data.sample.x) if parts else ())


def _on_splits(
    study: Study,
    candidate: CandidateLike | None,
    metric: MetricsLike | None,
    repeats: int,
    together: float | None,
    parts: bool,
    most: int | None,
) -> Importance:
    results, chosen = study.results, study.find(candidate)
    shuffling = _shuffling(study.data, metric, results.metrics, True, repeats, together, parts)
    resamples = results.resamples
    kept = study.tuned.kept_fits if is_averaged(chosen.recipe) else None
    name = described(chosen.model, chosen.params)
    if kept is not None and len(resamples) == 1:
        rows = results.sample.take(resamples.scored_rows)
        return _on_sample(study.fit(chosen), study.data, rows, replace(shuffling, rows=most), [])
    if not resamples.has_spread:
        # One row cannot be shuffled, and one split has no spread.
        resamples, _ = resampling.draw(None, results.sample, [shuffling.metric], results.seed)
    resamples = replace(resamples, method="mean")
    shuffling = replace(shuffling, rows=most and most // len(resamples))
    where = f"{name} on the held-out rows of {resamples.name}"

    def found_by[T](hook: Callable[[Predictor, Sample, Sample, Run], T]) -> list[T]:
        again = rerun(
            results,
            chosen.recipe,
            study.workers,
            resamples,
            metrics=(shuffling.metric,),
            out_of_bag=False,
            hook=hook,
            kept=kept,
        )
        return [again.cells(again.candidates[0])[split.id].found for split in resamples]

    losses = np.array(found_by(shuffling))
    if shuffling.metric.needs == "label" and np.isnan(losses).any():
        means, errors = shuffling.pooled_losses(found_by(shuffling.labels))
        half = _half_width(results.sample, errors)
        note = f"{shuffling.metric.name} is undefined in some splits, so they were pooled."
        return _shuffled(study.data, shuffling, means, half, where, [note])
    gaps = [
        paired_difference(column, "corrected", resamples.independent, resamples.held_out_ratio)
        for column in losses.T
    ]
    half = critical(LEVEL, gaps[0].freedom) * np.array([gap.error for gap in gaps])
    return _shuffled(study.data, shuffling, losses.mean(0), half, where, [])


def _half_width(sample: Sample, errors: Array) -> Array:
    """Few groups give an unsure standard error."""
    freedom = math.inf if sample.groups is None else len(unique(sample.groups)) - 1
    return critical(LEVEL, freedom) * errors


def _on_rows(
    model: FittedModel,
    data: Dataset | TableLike | None,
    metric: MetricsLike | None,
    repeats: int,
    together: float | None,
    parts: bool,
    most: int | None,
) -> Importance:
    data = _required(data, "permutation")
    sample, notes = model.labelled_rows(data)
    rows = Dataset.restored(model.schema, sample)
    shuffling = _shuffling(
        rows, metric, model.metrics, model.predictor.ranks, repeats, together, parts
    )
    if model.training.seen(
        data if isinstance(data, Dataset) else None, row_hashes(sample.x, sample.y)
    ):
        notes.append(
            "The model was trained on these rows, so noise that it memorised looks useful."
        )
    return _on_sample(model, rows, sample, replace(shuffling, rows=most), notes)


def _on_sample(
    model: FittedModel, data: Dataset, sample: Sample, shuffling: Shuffling, notes: list[str]
) -> Importance:
    means, errors = run_alone(
        lambda run: shuffling.losses(model.predictor, sample, run, errors=True),
        model.seed,
        model.workers,
    )
    some = "some of " * (len(sample) > min(shuffling.rows or MOST_ROWS, MOST_ROWS))
    where = f"{model.name} on {some}{len(sample):,} rows"
    return _shuffled(data, shuffling, means, _half_width(sample, errors), where, notes)


def _shuffled(
    data: Dataset, shuffling: Shuffling, means: Array, half: Array, where: str, notes: list[str]
) -> Importance:
    metric, names = shuffling.metric, data.features
    if np.isnan(means).all():
        raise FoldwiseError(
            f"{metric.name} is undefined on these rows: {metric.undefined}. Give another metric=."
        )
    if np.isnan(means).any():
        notes.append(f"Where a column's importance is undefined, {metric.undefined} once shuffled.")
    members = [[names[j] for j in group] for group in shuffling.groups]
    if len(members) < len(names):
        notes.append("Names joined by + are so correlated that they were shuffled together.")
    members += [[part.name] for part in shuffling.parts]
    meaning = (
        f"how much worse {metric.name} gets when it is shuffled, for {where}, with {LEVEL:.0%} "
        "intervals"
    )
    ends = {"low": means - half, "high": means + half}
    return Importance(
        "permutation", meaning, data.schema, members=members, values=means, more=ends, notes=notes
    )
