"""Check what a user passed to `tune` or `fit`, and fill in what they left out, before any fit."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from foldwise import models as builtin
from foldwise.arrays import Settings
from foldwise.components import Component, Spec
from foldwise.data.dataset import Dataset, training_data
from foldwise.data.sample import Sample
from foldwise.data.target import CLASSIFICATION, REGRESSION
from foldwise.errors import FoldwiseError, listing, unknown
from foldwise.folds.supplied import FoldsLike, as_scheme
from foldwise.metrics.arguments import require_positive
from foldwise.metrics.custom import MetricLike, as_metric
from foldwise.metrics.metric import Metric
from foldwise.models.family import FAMILIES, Family
from foldwise.pipeline.recipe import Recipe
from foldwise.search import Search, bayes, grid, race, random
from foldwise.search.space import Space
from foldwise.steps.step import STEPS, Step
from foldwise.steps.wrapped import wrap as wrap_step
from foldwise.study.preparation import with_raw_columns

# What "auto" stands for when it is given a search of the user's choosing.
DEFAULT_MODELS = ("elastic_net", "boosting", "kernel_ridge", "neural_net")
_NOT_ONE_MODEL = {
    "auto": 'It chooses its own models and settings: give it alone, as in fw.tune("auto", data).',
    "ensemble": 'It blends the models of a study: use "auto", or ensemble=True (--ensemble).',
}
_SEARCHES: dict[str, Callable[[], Search]] = {
    "grid": grid,
    "random": random,
    "bayes": bayes,
    "bayesian": bayes,
    "race": race,
    "racing": race,
}


class Estimator(Protocol):
    """A scikit-learn estimator, pipeline or transformer."""

    def get_params(self) -> object: ...


# The forms in which a user gives these. To a type checker, unlike models make a list of objects.
type ModelLike = str | Family | Spec[Family] | Estimator
type StepLike = str | Step | Spec[Step] | Estimator
type StepsLike = StepLike | Sequence[object]
type ModelsLike = ModelLike | Sequence[object] | Mapping[str, Any]
type SearchLike = Literal["grid", "random", "bayes", "bayesian", "race", "racing"] | Search
type MetricsLike = MetricLike | Sequence[MetricLike]


class Entry(NamedTuple):
    """A model as the user gave it. A bare name asks for its default space."""

    label: str
    spec: Spec[Family]
    by_name: bool

    @property
    def family(self) -> Family:
        return self.spec.component


def _listed(given: object) -> Sequence[Any]:
    """Nothing, one thing or several, each of which is yet to be checked."""
    if given is None:
        return []
    return given if isinstance(given, list | tuple) else [given]


def named_family(name: str) -> Family:
    if name in _NOT_ONE_MODEL:
        raise FoldwiseError(f'"{name}" is not one model. {_NOT_ONE_MODEL[name]}')
    if name not in FAMILIES:
        raise unknown("model", name, FAMILIES)
    return FAMILIES[name]


def as_entry(model: ModelLike, label: str | None = None) -> Entry:
    by_name = isinstance(model, str | Component)
    if isinstance(model, str):
        model = named_family(model)
    given = model() if isinstance(model, Component) else model
    spec = given if isinstance(given, Spec) else builtin.wrap(given)
    if not isinstance(spec.component, Family):
        raise FoldwiseError(f"{spec.component.name} is a step, not a model. Pass it in steps=.")
    return Entry(spec.component.name if label is None else label, spec, by_name)


def as_entries(models: ModelsLike) -> list[Entry]:
    """Models with distinct labels. A second of one kind is `<name>_2`."""
    if isinstance(models, Mapping):
        entries = [as_entry(model, str(label)) for label, model in models.items()]
    else:
        entries, seen = [], Counter[str]()
        for entry in map(as_entry, _listed(models)):
            seen[entry.label] += 1
            repeated = seen[entry.label] > 1
            entries.append(
                entry._replace(label=f"{entry.label}_{seen[entry.label]}") if repeated else entry
            )
    if not entries:
        raise FoldwiseError(
            'There are no models. Give at least one, or "auto" for the default set.'
        )
    return entries


def default_entries(sample: Sample) -> tuple[list[Entry], list[str]]:
    """The default models that suit the table's size, and why any was left out."""
    entries, notes = [], []
    for entry in map(as_entry, DEFAULT_MODELS):
        if reason := entry.family.too_costly(sample):
            size = f"{len(sample):,} rows by {len(sample.x.columns):,} columns"
            notes.append(f"Left out {entry.label} on {size}: {reason}. Name it to include it.")
            continue
        try:
            entry.family.accept(sample)
            entries.append(entry)
        except FoldwiseError as error:
            notes.append(f"Left out {entry.label}: {error}")
    return entries, notes


def as_steps(steps: StepsLike | None) -> list[Spec[Step]]:
    specs = []
    for step in _listed(steps):
        if isinstance(step, str) and step not in STEPS:
            raise unknown("step", step, STEPS)
        given = STEPS[step] if isinstance(step, str) else step
        spec = given() if isinstance(given, Component) else given
        if isinstance(spec, Spec) and hasattr(spec.component, "estimator"):
            spec = wrap_step(spec.component.estimator, **spec.values)
        spec = spec if isinstance(spec, Spec) else wrap_step(spec)
        if not isinstance(spec.component, Step):
            raise FoldwiseError(
                f"{spec.component.name} is a model, not a step. Take it out of steps=."
            )
        specs.append(Spec(spec.component, spec.values))
    return specs


def as_metrics(metric: MetricsLike | None) -> list[Metric]:
    return list({one.name: one for one in map(as_metric, _listed(metric))}.values())


def as_search(search: SearchLike | None, spaces: Sequence[Space]) -> Search:
    if search is None:
        return random() if any(space.has_spans for space in spaces) else grid()
    if isinstance(search, Search):
        return search
    if search not in _SEARCHES:
        raise unknown("search", search, ["grid", "random", "bayes", "race"])
    return _SEARCHES[search]()


def settle_task(
    data: Dataset, components: Sequence[Component], metrics: Sequence[Metric]
) -> Dataset:
    """Take an undecided task from the models and metrics, and refuse any that does not fit it."""
    needs = [(c.name, c.tasks[0]) for c in components if len(c.tasks) == 1]
    needs += [(metric.name, metric.task) for metric in metrics if metric.task]
    if data.task is None and not needs:
        raise FoldwiseError(
            f'The target "{data.target}" has the values {listing(data.schema.target.labels)}, '
            'which could be classes or amounts. Give the Dataset task="classification" or '
            'task="regression" (--task).'
        )
    if needs:
        data = data.with_task(CLASSIFICATION if needs[0][1] == CLASSIFICATION else REGRESSION)
    for name, task in needs:
        if task != data.task:
            raise FoldwiseError(
                f'{name} is for {task}, and predicting "{data.target}" is {data.task}. Choose '
                "another, or give the Dataset task=."
            )
    return data


def settle_metrics(
    metrics: list[Metric], data: Dataset, folds: FoldsLike | None, ranks: bool
) -> list[Metric]:
    """The metrics given, if the data can have them, or else the default one."""
    for metric in metrics:
        if metric.uses_positive:
            require_positive(metric.name, data.classes, data.positive is not None)
        if data.sample.weights is not None and not metric.uses_weights:
            raise FoldwiseError(
                f"The metric {metric.name} cannot use weights. "
                "Give its function a weights argument."
            )
    if metrics or data.task != CLASSIFICATION:
        return metrics or [as_metric("rmse")]
    pooled = folds is not None and as_scheme(folds, data.sample.time is not None).is_pooled
    return [as_metric("auc" if len(data.classes) == 2 and ranks and not pooled else "accuracy")]


class Fixed(NamedTuple):
    """A model and steps with one value for each parameter."""

    label: str
    params: Settings
    recipe: Recipe


def one_setting(
    model: ModelLike,
    steps: StepsLike | None,
    data: object,
    action: str,
    metrics: Sequence[Metric] = (),
) -> tuple[Dataset, Fixed]:
    """The data with its task settled, and the model. A name means its fixed defaults."""
    entry, specs = as_entry(model), as_steps(steps)
    components = [entry.family, *(spec.component for spec in specs)]
    data = settle_task(training_data(data, action), components, metrics)
    data = with_raw_columns(data, components[1:])
    space = Space(entry.label, entry.spec, specs, default=False)
    if space.size > 1:
        raise FoldwiseError(
            f"{action} takes one setting, and this has {space.size}. Use fw.tune to choose one."
        )
    entry.family.accept(data.sample)
    params = next(space.grid())
    return data, Fixed(entry.label, params, space.recipe(params))
