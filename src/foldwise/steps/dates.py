"""What a date says: its place in the day, week, month and year, and how late it is."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Self, TypedDict

import numpy as np
import polars as pl

from foldwise.arrays import Array, Settings
from foldwise.components import Run, Spec, Tunable, switch
from foldwise.data.sample import Sample
from foldwise.data.table import Column, Table
from foldwise.steps.step import Step, registered

_SECONDS_A_DAY = 86_400
_YEAR = 365.2425
# Over less of its period than this, a cycle is one more trend, which bends the wrong way later.
_LEAST_OF_CYCLE = 0.75
# A trend is taken out only if it helps to forecast from each of these shares of the rows.
_ORIGINS = (1 / 3, 1 / 2, 2 / 3)
# A trend is followed for this many times the length of the training period, and no further.
_REACH = 2


class Part(NamedTuple):
    """One part of a date, which comes round again."""

    of: Callable[[Array], Array]  # given local times, as `datetime64`
    period: float  # in its own units
    days: float  # the same, in days
    unit: float  # dates that are all further apart than this many days do not have it
    harmonics: int


def _count(unit: str, within: str) -> Callable[[Array], Array]:
    """The whole units since the start of the month or year, from 1."""
    return lambda times: (
        (times.astype(f"M8[{unit}]") - times.astype(f"M8[{within}]")).view("i8") + 1
    )


PARTS = {
    "hour": Part(lambda times: times.view("i8") % _SECONDS_A_DAY / 3600, 24, 1, np.inf, 4),
    # Monday is 1, and 1970 began on a Thursday.
    "weekday": Part(lambda times: (times.astype("M8[D]").view("i8") + 3) % 7 + 1, 7, 7, 27, 3),
    "day of month": Part(_count("D", "M"), 31, _YEAR / 12, 27, 1),
    "day of year": Part(_count("D", "Y"), _YEAR, _YEAR, 27, 3),
    "month": Part(_count("M", "Y"), 12, _YEAR, np.inf, 3),
}


class CalendarState(TypedDict):
    parts: dict[str, list[str]]  # by column
    cycles: bool


class Calendar(Step[CalendarState]):
    """Add the parts of each date that vary: hour, weekday, day of the month and year, and month.

    The date itself stays, as the trend. Parts are in the time zone that training had, and those of
    a blank date are blank. With this step, the `time=` column is a predictor too.

    Args:
        cycles: Whether to give each part as sines and cosines, so that 23:00 is beside 00:00. That
            suits every model but trees.
    """

    name = "calendar"
    parameters = (switch("cycles", False),)

    if TYPE_CHECKING:

        def __call__(self, cycles: Tunable[bool] = ...) -> Spec[Self]: ...

    def learn(self, sample: Sample, settings: Settings, run: Run) -> CalendarState:
        x, cycles = sample.x, settings["cycles"]
        parts = {
            column.name: varying_parts(x.column(j), column, cycles)
            for j, column in enumerate(x.columns)
            if column.kind == "date"
        }
        return CalendarState(parts=parts, cycles=cycles)

    def transform(self, state: CalendarState, x: Table) -> Table:
        if not any(state["parts"].values()):
            return x
        blocks, columns = [], []
        for column, values in zip(x.columns, x.values.T, strict=True):
            blocks.append(values)
            columns.append(column)
            if names := state["parts"].get(column.name):
                times = _local_times(values, column)
                for name in names:
                    part = np.where(np.isnan(values), np.nan, PARTS[name].of(times))
                    made = _waves(name, part) if state["cycles"] else {name: part}
                    blocks += made.values()
                    columns += map(column.part, made)
        return Table(np.column_stack(blocks), columns)


def _local_times(days: Array, column: Column) -> Array:
    """What the clock showed, to the second. A blank is taken for 1970."""
    seconds = np.rint(np.nan_to_num(days) * _SECONDS_A_DAY).astype(np.int64)
    if zone := column.conventions.zone or column.conventions.clock:
        instants = pl.Series(seconds * 1000).cast(pl.Datetime("ms", "UTC"))
        clock = instants.dt.convert_time_zone(zone).dt.replace_time_zone(None)
        return clock.to_numpy().astype("M8[s]")
    # Of offsets that no zone accounts for, the greatest keeps every midnight in its own day.
    return (seconds + 60 * max(column.conventions.offsets, default=0)).view("M8[s]")


def varying_parts(days: Array, column: Column, cycles: bool = False) -> list[str]:
    """The names of the parts that tell these dates apart."""
    days = np.unique(days[~np.isnan(days)])
    if len(days) < 2:
        return []
    times, closest = _local_times(days, column), np.diff(days).min()
    names = [name for name, part in PARTS.items() if closest < part.unit and np.ptp(part.of(times))]
    if not cycles:
        return names
    if "day of year" in names and "month" in names:
        names.remove("month")  # They are one cycle.
    return [name for name in names if np.ptp(days) >= _LEAST_OF_CYCLE * PARTS[name].days]


def days_of_part(name: str, column: Column, days: Array) -> Array:
    """The days that the `"hour"`, `"weekday"` or `"week"` of each date adds to it."""
    times = _local_times(days, column)
    hour, weekday = PARTS["hour"].of(times) / 24, PARTS["weekday"].of(times)
    parts = {"hour": hour, "weekday": weekday, "week": days - weekday - hour}
    return np.where(np.isnan(days), np.nan, parts[name])


def _waves(name: str, values: Array) -> dict[str, Array]:
    part = PARTS[name]
    angle = values * (2 * np.pi / part.period)
    return {
        # Rounding keeps a wave that is 0 at every time that occurs from being scaled up as signal.
        f"{name}, {wave.__name__} {k}": wave(k * angle).round(9)
        for k in range(1, part.harmonics + 1)
        for wave in (np.sin, np.cos)
    }


class Trend(TypedDict):
    """A line through 0 at the middle of the training period."""

    column: str | None
    slope: float
    middle: float
    reach: float


class Detrend(Step[Trend]):
    """Fit the model to the target less its linear trend in `time=`, and add the trend back.

    Trees and kernels cannot carry a trend into the future by themselves. Nothing is done unless the
    trend would have improved forecasts within the training rows.
    """

    name = "detrend"
    tasks = ("regression",)
    sees_target = True

    if TYPE_CHECKING:

        def __call__(self) -> Spec[Self]: ...

    def fit(self, sample: Sample, settings: Settings, run: Run) -> tuple[Trend, Sample]:
        time, column = sample.time, _time_column(sample)
        if time is None or column is None or not _trend_forecasts(sample, time, column):
            return Trend(column=None, slope=0.0, middle=0.0, reach=0.0), sample
        trend = Trend(
            column=column.name,
            slope=float(_line(sample, time, column, np.ones(len(time), bool)).slope),
            middle=float(time.min() + np.ptp(time) / 2),
            reach=float((_REACH + 0.5) * np.ptp(time)),
        )
        return trend, replace(sample, y=sample.y - _height(trend, time))

    def restore(self, state: Trend, predicted: Array, x: Table) -> Array:
        if state["column"] is None:
            return predicted
        return predicted + _height(state, x.column(x.names.index(state["column"])))

    def trend_column(self, state: Trend) -> str | None:
        return state["column"]


def _height(trend: Trend, time: Array) -> Array:
    return trend["slope"] * np.nan_to_num(time - trend["middle"]).clip(
        -trend["reach"], trend["reach"]
    )


def _time_column(sample: Sample) -> Column | None:
    """The predictor that holds the rows' times."""
    if sample.time is None:
        return None
    x = sample.x
    for j in np.flatnonzero(x.block(slice(1))[0] == sample.time[0]).tolist():
        if not x.categorical[j] and np.array_equal(x.column(j), sample.time):
            return x.columns[j]
    return None


class _Line(NamedTuple):
    slope: float
    fitted: Array  # for every row, with any season


def _line(sample: Sample, time: Array, column: Column, rows: Array) -> _Line:
    """A least-squares line through these rows, beside the year's season if they can show it."""
    span = np.ptp(time[rows]) or 1.0
    terms = [(time - time[rows].mean()) / span, np.ones(len(time))]
    if column.kind == "date" and span > 1.5 * _YEAR:
        terms += [wave(time * (2 * np.pi / _YEAR)) for wave in (np.sin, np.cos)]
    design, roots = np.column_stack(terms), np.sqrt(sample.row_weights[rows])
    solution = np.linalg.lstsq(design[rows] * roots[:, None], sample.y[rows] * roots, 1e-3)[0]
    return _Line(solution[0] / span, design @ solution)


def _trend_forecasts(sample: Sample, time: Array, column: Column) -> bool:
    """Whether going on with the line beats stopping it where the past ends, as a tree would."""
    weights = sample.row_weights
    for origin in np.quantile(time, _ORIGINS, method="lower"):
        past = time <= origin
        if past.all() or not np.ptp(time[past]):
            return False
        line = _line(sample, time, column, past)
        errors = (sample.y - line.fitted)[~past]
        stopped = errors + line.slope * (time[~past] - origin)
        if weights[~past] @ errors**2 >= weights[~past] @ stopped**2:
            return False
    return True


calendar, detrend = registered(Calendar()), registered(Detrend())
