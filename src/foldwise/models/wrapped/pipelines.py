"""A pipeline's first steps become steps of ours, so each is fitted once for each split."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypedDict

from numpy.typing import ArrayLike
lazy from sklearn import get_config
lazy from sklearn.pipeline import Pipeline

from foldwise.arrays import ScikitEstimator, Settings
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.steps.step import Step
from foldwise.steps.wrapper import Rows, Wrapper


def stage_names(estimator: ScikitEstimator, config: Mapping[str, object]) -> list[str]:
    """The names of a pipeline's steps, if fitting them one by one is all that it does."""
    plain = type(estimator) is Pipeline and not config["enable_metadata_routing"]
    if not plain or estimator.memory or estimator.verbose:
        return []
    # The default is not empty from scikit-learn 1.10 on. Without routing, it refuses any other.
    if estimator.transform_input and estimator.transform_input != Pipeline([]).transform_input:
        return []
    names = [name for name, _ in estimator.steps]
    return names if len(set(names)) == len(names) else []


def reach_their_steps(fit_params: Iterable[str], estimator: ScikitEstimator) -> bool:
    """Whether a pipeline would simply hand each parameter, unchanged, to the step that it names."""
    if not (stages := stage_names(estimator, get_config())):
        return True
    transformed = estimator.transform_input or ()
    addresses = (key.partition("__") for key in fit_params)
    return all(stage in stages and name and name not in transformed for stage, _, name in addresses)


def within[T](stage: str, values: Mapping[str, T]) -> dict[str, T]:
    """Those meant for one step, without its name."""
    prefix = f"{stage}__"
    return {key.removeprefix(prefix): v for key, v in values.items() if key.startswith(prefix)}


class Stage(TypedDict):
    estimator: ScikitEstimator | None


class WholePipeline(Wrapper, ABC):
    """What a step needs of the wrapped pipeline that it is in."""

    @abstractmethod
    def fit_params(self, sample: Sample) -> dict[str, object]: ...

    @abstractmethod
    def target(self, sample: Sample) -> ArrayLike: ...


class Head(Step[Stage]):
    """One step of a wrapped pipeline, before its last. Its settings keep the pipeline's names."""

    sees_target = True
    interruptible = False

    def __init__(self, owner: WholePipeline, stage: str) -> None:
        self.owner, self.name, self.releases_gil = owner, stage, owner.releases_gil

    @property
    def identity(self) -> str:
        return f"{self.owner.identity}[{self.name}]"

    def fit(self, sample: Sample, settings: Settings, run: Run) -> tuple[Stage, Sample]:
        owner = self.owner
        step = settings.get(self.name, owner.estimator.named_steps[self.name])
        if step is None or step == "passthrough":
            return {"estimator": None}, sample
        given, y = within(self.name, owner.fit_params(sample)), owner.target(sample)
        with owner.calling():
            step, x = owner.fresh(step, within(self.name, settings), run), owner.given(sample.x)
            if hasattr(step, "fit_transform"):
                values = step.fit_transform(x, y, **given)
            else:
                values = step.fit(x, y, **given).transform(x)
        return {"estimator": step}, sample.with_x(_holding(sample.x, values))

    def transform(self, state: Stage, x: Table) -> Table:
        if state["estimator"] is None:
            return x
        with self.owner.calling():
            return _holding(x, state["estimator"].transform(self.owner.given(x)))


def _holding(x: Table, values: object) -> Rows:
    return replace(x, given=values) if isinstance(x, Rows) else Rows(values, len(x))
