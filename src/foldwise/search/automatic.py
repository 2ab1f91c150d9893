"""The default run's search: a few unlike models, each taken further for as long as that pays.

What is tried next follows from declared costs and held-out losses. A clock only ever cuts it short.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.engine.clock import OutOfTime
from foldwise.engine.engine import Engine
from foldwise.ensemble.weights import choose_weights, fits_of, losses_of
from foldwise.pipeline.recipe import Recipe
from foldwise.results.candidate import Candidate

# Stages whose costs are within this factor of the cheapest run side by side.
_ROUND = 2.0
# A wave of further settings must lower the blend's loss by this share, or count as idle.
_LEAST_GAIN_OF_A_WAVE = 0.001
_MOST_IDLE_WAVES = 3
_LEAST_USEFUL_WEIGHT = 0.05


class Stage(NamedTuple):
    """Candidates that share a fit."""

    settings: list[tuple[Settings, Recipe]]  # the parameters that are shown, and the recipe
    cost: float  # declared seconds on one split, with those of the stages before it


@dataclass(eq=False)
class Course:
    """One model with one setting, at growing lengths.

    Attributes:
        patience: How many stages in a row may gain too little before it ends.
        least_gain: The share of its loss that a stage must take away.
    """

    model: str
    stages: Sequence[Stage]
    patience: int = 1
    least_gain: float = 0.002
    done: int = 0
    idle: int = 0
    seconds: float = 0.0  # measured, on all the splits
    best: Candidate | None = None
    loss: float = math.inf
    gain: float = 1.0  # of its last stage
    fits: Array = field(default_factory=lambda: np.empty(0))

    @property
    def is_over(self) -> bool:
        return self.done == len(self.stages) or self.idle >= self.patience

    @property
    def next(self) -> Stage:
        return self.stages[self.done]

    def end(self) -> None:
        self.idle = self.patience


class AutomaticSearch:
    """Runs waves of courses on an engine that keeps its fits."""

    name = "the automatic search"

    def __init__(self, engine: Engine, refits_all: bool) -> None:
        """`refits_all` says that the ensemble's final fit will need its members fitted again."""
        self._engine, self._results, self._refits_all = engine, engine.results, refits_all
        rows = self._results.resamples.scored_rows
        self._truth = self._results.truth.rows(rows)
        self._row_weights = self._results.sample.row_weights[rows]
        self._courses: list[Course] = []
        self._waves = 0

    def run(self, waves: Iterable[Sequence[Course]]) -> None:
        """Take each wave to its end, until more of them gain nothing."""
        least, idle = math.inf, 0
        for wave in waves:
            self._waves += 1
            self._courses += wave
            try:
                while going := self._next_round():
                    self._advance(going)
            except OutOfTime:
                for course in wave:
                    self._leave_out(course)
                return
            _, loss = self._blend()
            idle = idle + 1 if loss > least * (1 - _LEAST_GAIN_OF_A_WAVE) else 0
            least = min(least, loss)
            if idle == _MOST_IDLE_WAVES:
                return

    def _next_round(self) -> list[Course]:
        """The cheapest go first, so that courses are compared at about equal cost."""
        going = [course for course in self._courses if not course.is_over]
        going.sort(key=lambda course: course.next.cost)
        if self._engine.clock and not self._contenders:
            self._engine.clock.allow_grace()
            return going[:1]
        for course in filter(self._would_overrun, going):
            self._leave_out(course)
        going = [course for course in going if not course.is_over]
        return [course for course in going if course.next.cost <= _ROUND * going[0].next.cost]

    def _leave_out(self, course: Course) -> None:
        """Its next stage is entered with no results, so that the study can tell of it."""
        if not course.is_over:
            self._enter(course)
            course.end()

    def _enter(self, course: Course) -> list[Candidate]:
        return [self._results.add(course.model, *setting) for setting in course.next.settings]

    def _would_overrun(self, course: Course) -> bool:
        """Whether its next stage is sure to be stopped, going by the pace so far."""
        clock = self._engine.clock
        if clock is None:
            return False
        timed = [course] if course.done else self._contenders
        pace = min(own.seconds / own.stages[own.done - 1].cost for own in timed)
        more = course.next.cost - (course.stages[course.done - 1].cost if course.done else 0)
        return more * pace / self._engine.cores > clock.left

    def _advance(self, courses: Sequence[Course]) -> None:
        entered = {course: self._enter(course) for course in courses}
        # The dearest start first, which leaves no core idle at the end of a round.
        self._engine.evaluate([c for course in reversed(courses) for c in entered[course]])
        for course, candidates in entered.items():
            self._record(course, candidates)
        weights, loss = self._blend()
        # A latecomer starts far behind a finished blend.
        stages_ahead = 3 if self._waves == 1 else 10
        for course in courses:
            catching_up = course.loss * (1 - course.gain) ** stages_ahead < loss or course.done < 3
            if weights.get(course, 0) < _LEAST_USEFUL_WEIGHT and not catching_up:
                course.end()
        self._engine.keep_only(
            fitted=[course.best.recipe for course in self._courses if course.best],
            under_way=[c.next.settings[0][1] for c in self._courses if not c.is_over],
        )
        self._reserve()

    def _record(self, course: Course, candidates: Sequence[Candidate]) -> None:
        results, before = self._results, course.loss
        course.done += 1
        course.seconds += sum(results.outcome(candidate).seconds for candidate in candidates)
        finished = [c for c in candidates if results.status(c) == "ok"]
        if not finished:
            course.end()
            return
        fits = fits_of(self._truth, results.predictions(finished))
        losses = losses_of(fits, self._truth.classes) @ self._row_weights
        if losses[top := int(losses.argmin())] < before:
            course.best, course.loss, course.fits = finished[top], losses[top], fits[top]
        course.gain = 1 - course.loss / before if before else 0.0
        course.idle = course.idle + 1 if course.gain < course.least_gain else 0

    @property
    def _contenders(self) -> list[Course]:
        return [course for course in self._courses if course.best]

    def _blend(self) -> tuple[dict[Course, float], float]:
        """The weight that the ensemble would now give each course, and its loss."""
        if not (courses := self._contenders):
            return {}, math.inf
        fits, classes = np.array([course.fits for course in courses]), self._truth.classes
        weights = choose_weights(fits, self._row_weights, classes)
        loss = losses_of(weights @ fits, classes) @ self._row_weights
        return dict(zip(courses, weights, strict=True)), float(loss)

    def _reserve(self) -> None:
        """Set aside the time for the dearest final fit that there could be."""
        if (clock := self._engine.clock) is None:
            return
        resamples = self._results.resamples
        rows_fitted = len(resamples) * resamples.mean_fitted
        seconds = [course.seconds * resamples.rows / rows_fitted for course in self._courses]
        clock.reserved = sum(seconds) if self._refits_all else max(seconds)
