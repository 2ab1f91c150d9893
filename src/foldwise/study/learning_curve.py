"""The score against the number of rows, and what twice as many would bring."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes

from foldwise.arrays import Array, unique
from foldwise.data.frames import Frame, to_user
from foldwise.data.sample import Sample
from foldwise.data.strata import Units
from foldwise.display.document import Block, Columns, Grid, Result, number
from foldwise.display.naming import described
from foldwise.engine.engine import rerun
from foldwise.engine.parallel.budget import WorkersLike
from foldwise.errors import FoldwiseError
from foldwise.folds.splits import Resamples, Split
from foldwise.inference.intervals import LEVEL, Estimate
from foldwise.metrics.metric import Metric
from foldwise.results.candidate import Candidate
from foldwise.seeds import Stream, generator
from foldwise.study import resampling
from foldwise.study.comparison import Entrant, difference
from foldwise.study.correction import Correction
lazy from foldwise.display.plots import tuning

_SHARES = (1 / 8, 1 / 4, 1 / 2, 1.0)
_FEWEST_ROWS, _MOST_SPLITS = 5, 10
# An error that falls as a power of the rows gains this share of the last doubling from the next:
# a half if it falls as 1 / n, and nearly all if it hardly falls.
_FASTEST, _SLOWEST = 0.5, 0.9
# A gain of less than this share of the error is of no use.
_WORTHWHILE = 0.01


class Point(NamedTuple):
    rows: int  # fitted, in the average split
    score: float
    se: float


@dataclass(frozen=True, repr=False, eq=False)
class LearningCurve(Result):
    """One candidate's held-out score, when it is fitted to fewer rows.

    Attributes:
        gain: By how much twice the rows should improve the metric. Above 0 is better, whichever
            way the metric runs.
    """

    name: str
    metric: Metric
    points: list[Point]
    gain: Estimate
    pandas: bool = False

    @property
    def helps(self) -> bool:
        """Whether more rows would clearly help, and by enough to matter."""
        room = _room(self.metric, self.points[-1].score)
        return self.gain.low > 0 and (math.isinf(room) or self.gain.value > _WORTHWHILE * room)

    @property
    def verdict(self) -> str:
        """The answer in words."""
        gain, name = self.gain, self.metric.name
        if self.helps:
            return (
                f"More rows would help. Twice as many should improve {name} by about "
                f"{number(gain.value, 2)} ({number(gain.low, 2)} to {number(gain.high, 2)})."
            )
        if not gain.high > 0:
            return f"More rows are unlikely to help: the last doubling did not improve {name}."
        return (
            f"There is no clear sign that more rows would help. Twice as many should improve "
            f"{name} by at most {number(gain.high, 2)}."
        )

    def columns(self) -> Columns:
        rows, scores, errors = zip(*self.points, strict=True)
        return {"rows": list(rows), self.metric.name: list(scores), "se": list(errors)}

    def table(self) -> Frame:
        """A row for each size: the rows fitted, the score and its standard error."""
        return to_user(self.columns(), self.pandas)

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """The score against the rows, and its course to twice as many.

        Args:
            ax: The matplotlib axes to draw on; by default, new ones.
        """
        rows, scores, errors = np.transpose(self.points)
        doubled = scores[-1] + self.metric.sign * self.gain.value
        return tuning.learning_curve(rows, scores, errors, doubled, self.metric.name, ax)

    def blocks(self) -> list[Block]:
        title = f"Held-out score of {self.name}, by the rows that it is fitted to."
        return [title, Grid(self.columns()), self.verdict]


def learning_curve(
    correction: Correction, chosen: Candidate, metric: int, workers: WorkersLike, pandas: bool
) -> LearningCurve:
    """Fit a candidate to nested parts of each split's rows, and score the same held-out rows."""
    results = correction.results
    measure = results.metrics[metric]
    resamples = results.resamples
    if not resamples.is_plain:
        resamples, _ = resampling.draw(None, results.sample, results.metrics, results.seed)
    splits = resamples.splits[-_MOST_SPLITS:]
    rng = generator(results.seed, Stream.LEARNING_CURVE)
    fitted = [unique(split.fit_rows(resamples.rows)) for split in splits]
    places = [_places(results.sample.without_x().take(rows), rng) for rows in fitted]
    entrants: list[Entrant] = []
    points: list[Point] = []
    failure = "they are too few."
    for share in _SHARES:
        parts = [rows[place < share] for rows, place in zip(fitted, places, strict=True)]
        size = round(np.mean([len(part) for part in parts]))
        if min(map(len, parts)) < _FEWEST_ROWS or (points and size == points[-1].rows):
            continue
        smaller = tuple(Split(i, 0, splits[i].held_out, part) for i, part in enumerate(parts))
        try:
            own = rerun(
                results,
                chosen.recipe,
                workers,
                Resamples(resamples.name, resamples.rows, smaller),
                metrics=(measure,),
                out_of_bag=False,
            )
        except FoldwiseError as error:
            failure = str(error)
            continue
        [only] = own.candidates
        if own.status(only) == "ok":
            entrants.append(Entrant("", only, Correction(own)))
            points.append(Point(size, entrants[-1].value(measure.name), own.standard_error(only)))
    if len(points) < 2:
        raise FoldwiseError(f"A learning curve needs a fit to half of the rows, and {failure}")
    gain = _next_gain(entrants, measure, correction.luck_of(chosen, metric))
    return LearningCurve(described(chosen.model, chosen.params), measure, points, gain, pandas)


def _places(sample: Sample, rng: np.random.Generator) -> Array:
    """For each row, from 0 to 1: a part of some share has the rows that are below it.

    Groups stay whole, classes keep their shares, and with a time the latest rows come first.
    """
    if sample.time is not None:
        return np.searchsorted(np.sort(-sample.time), -sample.time) / len(sample)
    units = Units(sample)
    places = np.empty(len(units))
    for stratum in units.shuffled(rng):
        places[stratum] = np.arange(len(stratum)) / len(stratum)
    return places[units.of_row]


def _next_gain(entrants: list[Entrant], metric: Metric, luck: float) -> Estimate:
    """The last doubling's gain, shrunk as much as it shrank from the one before."""
    *smaller, half, whole = entrants
    # The setting was picked for its score on all the rows, which flatters the last gain.
    gap = replace(difference(whole, half, metric.name), luck=luck)
    last = metric.sign * gap.value
    low, high = sorted(metric.sign * end for end in gap.interval(LEVEL))
    before = 0.0
    if smaller:
        before = metric.sign * (half.value(metric.name) - smaller[-1].value(metric.name))
    pace = float(np.clip(last / before, _FASTEST, _SLOWEST)) if before > 0 else _FASTEST
    room = _room(metric, whole.value(metric.name))
    return Estimate(
        value=min(max(pace * last, 0.0), room),
        low=min(_FASTEST * low, room),
        high=min(_SLOWEST * high, room),
        method="extrapolated from the last two doublings",
    )


def _room(metric: Metric, score: float) -> float:
    """How far a score is from perfect."""
    return abs(metric.perfect - score)
