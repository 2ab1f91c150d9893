"""Steps that use the target: to encode categories, to balance classes, or to change its scale."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, Self, TypedDict

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.components import Parameter, Run, Spec, Tunable
from foldwise.data.sample import Sample
from foldwise.data.table import Column, Table
from foldwise.data.target import label_names
from foldwise.errors import FitError
from foldwise.folds.inner import inner_splits
from foldwise.steps.step import Stateless, Step, registered

_RATIO = Parameter("ratio", 1.0, "real", low=0, high=1, above_low=True)


class LevelMeans(TypedDict):
    means: list[Array]  # for each category, levels by outputs
    suffixes: list[str]  # of each output's name


class Logarithm(TypedDict):
    offset: float


class TargetEncode(Step[LevelMeans]):
    """Replace each level with the target's mean in it, shrunk towards the overall mean.

    A training row is encoded from other rows, so that it cannot see its own target. Those rows are
    of other groups, or of earlier times, if the data has either. A column whose levels tell
    nothing about such rows becomes a constant.

    Args:
        smoothing: How many rows the overall mean counts for.
    """

    name = "target_encode"
    parameters = (
        Parameter("smoothing", 10.0, "real", low=0, above_low=True, log=True, simpler="higher"),
    )
    sees_target = True

    if TYPE_CHECKING:

        def __call__(self, smoothing: Tunable[float] = ...) -> Spec[Self]: ...

    def learn(self, sample: Sample, settings: Settings, run: Run) -> LevelMeans:
        overall = _overall(sample)
        means = [overall + effects for effects in _level_effects(sample, settings["smoothing"])]
        several = len(overall) > 1
        suffixes = [f":{name}" for name in label_names(sample.labels)] if several else [""]
        return {"means": means, "suffixes": suffixes}

    def transform(self, state: LevelMeans, x: Table) -> Table:
        pairs = zip(state["means"], _level_codes(x), strict=True)
        return _replaced(x, [means[codes] for means, codes in pairs], state["suffixes"])

    def fit(self, sample: Sample, settings: Settings, run: Run) -> tuple[LevelMeans, Sample]:
        state, overall = self.learn(sample, settings, run), _overall(sample)
        codes = _level_codes(sample.x)
        # Only a level's departure from the mean is taken from the other rows. Their mean itself
        # is low just where the row's own target is high. Rows with no past depart by nothing.
        effects = np.zeros((len(codes), len(sample), len(overall)))
        for fit, held_out in inner_splits(sample, 5, run.seed):
            for j, own in enumerate(_level_effects(sample.take(fit), settings["smoothing"])):
                effects[j, held_out] = own[codes[j][held_out]]
        # For the same reason, levels that are only noise would be learned upside down.
        departures = (_targets(sample) - overall) * sample.row_weights[:, None]
        for own, means in zip(effects, state["means"], strict=True):
            useless = (own * departures).sum(0) <= 0
            own[:, useless] = 0.0
            means[:, useless] = overall[useless]
        return state, sample.with_x(_replaced(sample.x, overall + effects, state["suffixes"]))


def _targets(sample: Sample) -> Array:
    """Rows by outputs: the target, or indicators of the positive class or of every class."""
    places = [sample.positive] if sample.classes == 2 else list(range(sample.classes))
    return sample.y[:, None] == places if places else sample.y[:, None]


def _overall(sample: Sample) -> Array:
    return sample.row_weights @ _targets(sample) / len(sample)


def _level_codes(x: Table) -> list[Array]:
    values = x.values
    return [x.columns[j].places(values[:, j]) for j in np.flatnonzero(x.categorical)]


def _level_effects(sample: Sample, smoothing: float) -> list[Array]:
    """For each category, levels by outputs: the shrunken departure from the overall mean."""
    weights, effects = sample.row_weights, []
    departures = (_targets(sample) - _overall(sample)).T * weights
    categories = [column for column in sample.x.columns if column.kind == "category"]
    for column, codes in zip(categories, _level_codes(sample.x), strict=True):
        size = len(column.levels) + 2
        sums = np.column_stack([np.bincount(codes, own, size) for own in departures])
        effects.append(sums / (np.bincount(codes, weights, size)[:, None] + smoothing))
    return effects


def _replaced(x: Table, encoded: Iterable[Array], suffixes: list[str]) -> Table:
    """The table, with these blocks of numbers in the places of its categories."""
    waiting, blocks, columns = iter(encoded), [], []
    for column, values in zip(x.columns, x.values.T, strict=True):
        if column.kind == "category":
            blocks.append(next(waiting))
            columns += [Column(column.name + end, made_from=column.source) for end in suffixes]
        else:
            blocks.append(values)
            columns.append(column)
    return Table(np.column_stack(blocks), columns)


class Rebalance(Step[Stateless]):
    """A step that changes the training rows only."""

    parameters = (_RATIO,)
    tasks = ("classification",)
    sees_target = True

    if TYPE_CHECKING:

        def __call__(self, ratio: Tunable[float] = ...) -> Spec[Self]: ...

    def balances(self, settings: Settings) -> bool:
        return True

    def drawn(self, rows: Array, sizes: list[int], ratio: float, rng: np.random.Generator) -> Array:
        raise NotImplementedError

    def fit(self, sample: Sample, settings: Settings, run: Run) -> tuple[Stateless, Sample]:
        rng = np.random.default_rng(run.seed)
        classes = [np.flatnonzero(sample.y == k) for k in np.unique(sample.y)]
        sizes = [len(rows) for rows in classes]
        drawn = [self.drawn(rows, sizes, settings["ratio"], rng) for rows in classes]
        return {}, sample.take(np.sort(np.concatenate(drawn)))


class Upsample(Rebalance):
    """Repeat random rows of the smaller classes.

    Args:
        ratio: The least size of a class, as a share of the largest.
    """

    name = "upsample"

    def drawn(self, rows: Array, sizes: list[int], ratio: float, rng: np.random.Generator) -> Array:
        return np.r_[rows, rng.choice(rows, max(round(ratio * max(sizes)) - len(rows), 0))]


class Downsample(Rebalance):
    """Leave out random rows of the larger classes.

    Args:
        ratio: The least size of the smallest class, as a share of any other.
    """

    name = "downsample"

    def drawn(self, rows: Array, sizes: list[int], ratio: float, rng: np.random.Generator) -> Array:
        return rng.permutation(rows)[: round(min(sizes) / ratio)]


class LogTarget(Step[Logarithm]):
    """Fit the model to the target's logarithm. Predictions and scores stay in its own units.

    Args:
        offset: Added before the logarithm; 1 allows zeros.
        centre: With `"mean"`, predictions are scaled so that they add up to the true total. With
            `"median"` they are not, which suits a metric of absolute or relative error.
    """

    name = "log_target"
    parameters = (
        Parameter("offset", 0.0, "real"),
        Parameter("centre", "mean", "choice", choices=("mean", "median")),
    )
    tasks = ("regression",)

    if TYPE_CHECKING:

        def __call__(
            self, offset: Tunable[float] = ..., centre: Tunable[Literal["mean", "median"]] = ...
        ) -> Spec[Self]: ...

    def log_offset(self, settings: Settings) -> float | None:
        return float(settings["offset"]) if settings["centre"] == "mean" else None

    def fit(self, sample: Sample, settings: Settings, run: Run) -> tuple[Logarithm, Sample]:
        if (least := sample.y.min()) + settings["offset"] <= 0:
            raise FitError(
                f"The target has the value {least:g}, which has no logarithm. "
                f"Give log_target an offset above {0 - least:g}."
            )
        logged = replace(sample, y=np.log(sample.y + settings["offset"]))
        return {"offset": settings["offset"]}, logged

    def restore(self, state: Logarithm, predicted: Array, x: Table) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(predicted) - state["offset"]


target_encode = registered(TargetEncode())
log_target = registered(LogTarget())
upsample = registered(Upsample())
downsample = registered(Downsample())
