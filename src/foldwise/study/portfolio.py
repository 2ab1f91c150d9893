"""What `"auto"` tries on a table: its folds, its models and their settings.

All of it follows from the table's shape and values, and from the time allowed. Costs are declared
seconds on one core of an ordinary machine, and are never measured.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.arrays import Settings
from foldwise.components import Choice, Spec
from foldwise.data.sample import Sample
from foldwise.folds import Scheme, validation
from foldwise.folds.splits import Resamples
from foldwise.models import boosting, elastic_net, kernel_ridge, neural_net, tree
from foldwise.models.family import Family
from foldwise.pipeline.recipe import Recipe
from foldwise.search.automatic import Course, Stage
from foldwise.search.space import Space
from foldwise.steps.step import Step
from foldwise.steps.subsampling import some_rows, subsample
from foldwise.study.preparation import (
    SKEWED,
    VERY_SKEWED,
    Kind,
    cost_for_a_row,
    skew_for_log,
    steps_for,
)

_NANOSECOND = 1e-9
_FOLDS, _MORE_FOLDS = 5, 10
# Past this, one validation split scores well enough, and leaves a fit nearly all the rows.
_MOST_ROWS_FOR_FOLDS = 200_000
_MOST_HELD_OUT = 50_000
_LEAST_ROWS = 200
# A run is of some use once each of its models has had the time for this many trees.
_USEFUL_TREES, _MODELS_SHARING_TIME = 700, 4
_MOST_TREES = 5000
# Kernel ridge keeps this many rows, and is of little use where they are a small part of all.
_CENTRES = 2000
# Its inner fits learn the factor by which its predictions add up to the true total.
_FITS_FOR_A_LOG = 3
_KINDS: dict[Family, Kind] = {
    elastic_net: "linear",
    tree: "trees",
    boosting: "trees",
    neural_net: "smooth",
    kernel_ridge: "smooth",
}


@dataclass(frozen=True)
class Portfolio:
    """The default run for one sample.

    Attributes:
        steps: The user's own. Each combination of their settings gets each model.
        seconds: What a limit allows, over all the cores; None if there is no limit.
    """

    sample: Sample
    steps: Sequence[Spec[Step]]
    seconds: float | None

    def scheme(self) -> Scheme | int:
        """One validation split, or how many folds to use if the table allows as many."""
        rows = len(self.sample)
        splits = math.inf if self.seconds is None else self.seconds / self._useful_cost(rows)
        if rows > _MOST_ROWS_FOR_FOLDS or (splits < _FOLDS and rows > 10 * _LEAST_ROWS):
            held_out = min(0.2 * rows, _MOST_HELD_OUT) * min(splits, 1) ** 0.5
            return validation(max(held_out, 2 * _LEAST_ROWS) / rows)
        return _MORE_FOLDS if self.seconds and splits > 6 * _MORE_FOLDS else _FOLDS

    def can_average(self, resamples: Resamples, own_splits: bool) -> bool:
        """Whether the mean of the splits' fits is better than fitting again on all the rows."""
        if self.sample.time is not None:
            return False
        return own_splits or (resamples.is_partition and 3 <= len(resamples) <= _MORE_FOLDS)

    def waves(self, resamples: Resamples) -> Iterator[list[Course]]:
        """The usual models; and then, given a limit to fill, further settings of them."""
        rows = len(resamples.splits[-1].fit_rows(len(self.sample)))
        seconds = math.inf if self.seconds is None else self.seconds / len(resamples)
        affordable = max(round(rows * min(seconds / self._useful_cost(rows), 1)), _LEAST_ROWS)
        models = _Models(self.sample, self._step_settings, rows, min(affordable, rows), seconds)
        yield models.usual()
        if self.seconds is not None:
            yield from models.further()

    def _useful_cost(self, rows: int) -> float:
        settings = boosting.choose(trees=_USEFUL_TREES).settings
        models = _MODELS_SHARING_TIME * _cost(boosting, settings, rows, self.sample)
        return models + 3 * rows * cost_for_a_row(self.sample)

    @cached_property
    def _step_settings(self) -> list[tuple[Settings, tuple[Choice[Step], ...]]]:
        space = Space("", tree(), self.steps, default=False)
        return [(params, space.recipe(params).steps) for params in space.grid()]


@dataclass(frozen=True)
class _Models:
    """The courses for fits of one size."""

    sample: Sample
    step_settings: Sequence[tuple[Settings, tuple[Choice[Step], ...]]]
    available: int  # the rows that a split has to fit
    rows: int  # those that there is time for
    seconds: float  # what a limit allows for one split
    log: bool = False  # whether they fit the target's logarithm

    def usual(self) -> list[Course]:
        wide = len(self.sample.x.columns) > 50
        # Nearly random cuts make the second booster unlike the first, and suit a noisy table.
        few_cuts = {"cuts": max(self.rows // 1000, 1)} if self.rows < 16_000 else {}
        return [
            *self.readable(),
            *self.boosted(symmetric=True, leaves=32 if wide else 64, column_share=0.7),
            *self.boosted(leaves=8, column_share=0.3, **few_cuts),
            *self.net(),
            *(self.kernel(centres=_CENTRES) if self.rows <= 4 * _CENTRES else ()),
            *(self._logged.readable() if self._skew > SKEWED else ()),
            *(self._logged.flexible() if self._skew > VERY_SKEWED else ()),
        ]

    def flexible(self) -> list[Course]:
        """The two that gain most from a logarithm. Each such fit costs as much as three."""
        return [*self.net(), *self.boosted(pace=1.5, symmetric=True, leaves=32, column_share=0.7)]

    @cached_property
    def _skew(self) -> float:
        return skew_for_log(self.sample, self.step_settings[0][1])

    @property
    def _logged(self) -> _Models:
        return replace(self, log=True)

    def further(self) -> Iterator[list[Course]]:
        if SKEWED < self._skew <= VERY_SKEWED:
            yield self._logged.flexible()
        yield [*self.net(hidden=(128, 128)), *self.boosted(leaves=48, column_share=0.3)]
        yield self.kernel(centres=2 * _CENTRES)
        yield [
            *self.net(hidden=(64, 64, 64), penalty=0.3),
            *self.boosted(pace=0.5, symmetric=True, leaves=16, column_share=0.5),
        ]
        yield [
            *self.net(hidden=(256, 128), penalty=3.0),
            *self.boosted(pace=0.4, symmetric=True, leaves=128, column_share=0.5),
        ]
        yield [
            *self.net(hidden=(128, 128, 128), penalty=0.1),
            *self.boosted(pace=0.4, leaves=16, column_share=0.7),
        ]

    @cached_property
    def allowance(self) -> float:
        """The most for one course on one split, in proportion to the table."""
        cells = self.rows * len(self.sample.x.columns)
        return max(1.5 + 1.5e-6 * cells, 0 if math.isinf(self.seconds) else self.seconds / 2)

    def readable(self) -> list[Course]:
        """The elastic net, on as many rows as it can afford; or else a tree."""
        each_row = _cost(elastic_net, {}, self.rows, self.sample) / self.rows
        # It gives the first answer, so under a limit it pays for the steps that others will share.
        in_time = self.seconds / 10 / (each_row + cost_for_a_row(self.sample))
        rows = min(self.rows, max(int(min(self.allowance / 2 / each_row, in_time)), _LEAST_ROWS))
        # Each class needs coefficients of its own, and rows to learn them from.
        if self.sample.classes > 2 and rows < min(self.rows, 20 * self.sample.classes):
            stages: list[list[Settings]] = [[{"cp": cp} for cp in (0.003, 0.01, 0.03)]]
            return self._courses(tree, stages, min(self.rows, 20_000))
        some = some_rows(self.sample, min(rows, 20_000), seed=0)
        some = replace(some, y=np.log(some.y)) if self.log else some
        penalties = elastic_net.default_space(some)["penalty"]
        assert isinstance(penalties, list)
        return self._courses(elastic_net, [[{"penalty": size} for size in penalties]], rows)

    def boosted(self, pace: float = 1.0, **values: object) -> list[Course]:
        """Smaller steps for a small table, which they overfit less; larger if time is short."""
        rate = pace * (0.06 if self.rows < 1200 else 0.1 if self.rows < 16_000 else 0.15)
        each_tree = _cost(boosting, {**values, "trees": 1000}, self.rows, self.sample) / 1000
        affordable = min(self.allowance, self.seconds / _MODELS_SHARING_TIME) / each_tree
        rate = float(f"{min(max(rate, 25 / affordable), 0.3):.2g}")
        lengths = _geometric_lengths(round(1.5 / rate), 1.5, _MOST_TREES)
        stages = [[{**values, "rate": rate, "trees": trees}] for trees in lengths]
        return self._courses(boosting, stages, self.rows)

    def net(self, **values: object) -> list[Course]:
        """A net's loss falls less steadily than a booster's, so it gets more patience."""
        longest = min(max(6000 / math.sqrt(self.rows), 8), 256)
        lengths = _geometric_lengths(1 if self.rows > 5000 else 2, 1.4, longest)
        stages = [[{**values, "epochs": epochs}] for epochs in lengths]
        return [replace(one, patience=2) for one in self._courses(neural_net, stages, self.rows)]

    def kernel(self, **values: object) -> list[Course]:
        return self._courses(kernel_ridge, [[values]], self.rows)

    def _courses(self, family: Family, stages: list[list[Settings]], rows: int) -> list[Course]:
        """One for each setting of the user's steps, with the stages that are within allowance."""
        fits = _FITS_FOR_A_LOG if self.log else 1
        costs = [fits * _cost(family, stage[0], rows, self.sample) for stage in stages]
        count = max(sum(cost <= self.allowance for cost in costs), 1)
        if not math.isinf(self.seconds):  # Whichever goes first must wait for the shared steps.
            costs = [cost + rows * cost_for_a_row(self.sample) for cost in costs]
        fewer = {"subsample.rows": rows} if rows < self.available else {}
        marks = fewer | ({"log_target": True} if self.log else {})
        courses = []
        for shown, given in self.step_settings:
            steps = steps_for(_KINDS[family], self.sample, given, self.log)
            steps = (subsample.choose(rows=rows), *steps) if fewer else steps
            own = [
                Stage([(v | marks | shown, Recipe(family.choose(**v), steps)) for v in stage], cost)
                for stage, cost in zip(stages[:count], costs, strict=False)
            ]
            courses.append(Course(family.name, own))
        return courses


def _geometric_lengths(first: int, factor: float, most: float) -> list[int]:
    lengths = [first]
    while (longer := math.ceil(lengths[-1] * factor)) <= most:
        lengths.append(longer)
    return lengths


def _cost(family: Family, values: Settings, rows: int, sample: Sample) -> float:
    """A family's declared cost, with what categories and many classes add to it."""
    settings, columns = family.choose(**values).settings, sample.x.columns
    if family is boosting:
        return _NANOSECOND * boosting.cost(settings, rows, len(columns), sample.classes)
    terms = sum(min(max(len(column.levels), 1), 50) for column in columns)
    if family is elastic_net:
        used = min(terms, rows)
        outputs = sample.classes if sample.classes > 2 else 1
        for_a_pair = 1.5 * outputs**2 if sample.classes else 0.15
        return _NANOSECOND * rows * terms * (20 + for_a_pair * used)
    return _NANOSECOND * family.cost(settings, rows, len(columns))
