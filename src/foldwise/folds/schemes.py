"""The ways to draw splits."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import wraps
from typing import Literal

import numpy as np

from foldwise.arrays import Array
from foldwise.calls import call
from foldwise.data.sample import Sample
from foldwise.data.strata import Units, holdout, period_cuts, start_times
from foldwise.errors import FoldwiseError, unknown, whole_number
from foldwise.folds.splits import Method, Resamples, Split, check_splits, refuse_time
from foldwise.seeds import Stream, generator

MOST_SPLITS = 100_000
_DAYS = {"second": 1 / 86_400, "minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7}
# In days: more than the rounding of a time, and less than any two times that matter differ by.
_INSTANT = 1e-9
type BootstrapMethod = Literal[
    "out_of_bag", "632", ".632", "0.632", "632+", ".632+", "0.632+", "optimism"
]
_BOOTSTRAPS: dict[str, Method] = {
    "out_of_bag": "mean",
    "632": "632",
    "632+": "632+",
    "optimism": "optimism",
}


@dataclass(frozen=True)
class Scheme:
    """A way to split rows. Nothing is drawn until it meets a sample and a seed."""

    name: str
    _draw: Callable[[Sample, np.random.Generator], Iterable[Split]]
    method: Method = "mean"
    out_of_bag: bool = False
    # Whether it can be drawn again on other rows, as nested resampling needs.
    reusable: bool = True
    call: str = ""  # how to make it again, in Python

    def __repr__(self) -> str:
        return f"<folds: {self.name}>"

    @property
    def is_pooled(self) -> bool:
        """Whether its splits are pooled, whatever the rows."""
        return self.method == "pooled"

    def draw(self, sample: Sample, seed: int) -> Resamples:
        """The splits of a sample."""
        splits = tuple(self._draw(sample, generator(seed, Stream.FOLDS)))
        one_row_each = all(len(split.held_out) == 1 for split in splits)
        method = "pooled" if one_row_each and self.method == "mean" else self.method
        return Resamples(self.name, len(sample), splits, method, self.out_of_bag)


def _recorded[**P](make: Callable[P, Scheme]) -> Callable[P, Scheme]:
    """Its schemes remember the call that made them."""

    @wraps(make)
    def recording(*arguments: P.args, **options: P.kwargs) -> Scheme:
        made = call(f"fw.folds.{make.__name__}", *arguments, **options)
        return replace(make(*arguments, **options), call=made)

    return recording


def by_fold(fold: Array, first_id: int = 0, repeat: int = 0) -> list[Split]:
    """A split for each fold number."""
    order = np.argsort(fold, kind="stable")
    parts = np.split(order, np.flatnonzero(fold[order][1:] != fold[order][:-1]) + 1)
    return [Split(first_id + i, repeat, rows) for i, rows in enumerate(parts)]


@_recorded
def vfold(v: int = 10, repeats: int = 1, shuffle: bool = True) -> Scheme:
    """Cross-validation: each row is held out once in each repeat.

    Classes keep their shares, and groups stay whole.

    Args:
        v: The number of folds.
        repeats: How many times the rows are dealt into folds.
        shuffle: If False, the folds are blocks in the table's order.

    Examples:
        >>> fw.folds.vfold(5, repeats=2)
        <folds: 5-fold cross-validation, repeated 2 times>
    """
    v = whole_number("v", v, 2, MOST_SPLITS)
    repeats = whole_number("repeats", repeats, 1, 1000)
    if repeats > 1 and not shuffle:
        raise FoldwiseError("Unshuffled folds are the same every time. Shuffle, or use repeats=1.")

    def draw(sample: Sample, rng: np.random.Generator) -> Iterable[Split]:
        refuse_time(sample, "vfold")
        units = Units(sample)
        if len(units) < v:
            kind = "rows" if sample.groups is None else "groups"
            if len(units) < 2:
                raise FoldwiseError(
                    f"There are too few {kind} to make folds: only one. Add {kind}."
                )
            raise FoldwiseError(
                f"Cannot make {v} folds from {len(units)} {kind}. Use at most {len(units)} folds."
            )
        for repeat in range(repeats):
            yield from by_fold(
                units.deal(v, rng) if shuffle else _blocks(units, v), repeat * v, repeat
            )

    name = f"{v}-fold cross-validation" + ("" if shuffle else " in unshuffled blocks")
    return Scheme(name + (f", repeated {repeats} times" if repeats > 1 else ""), draw)


def _blocks(units: Units, v: int) -> Array:
    """Equal intervals of position, as R's `cut` makes them."""
    place = np.argsort(np.argsort(np.unique(units.of_row, return_index=True)[1]))
    return np.maximum(-(-place * v // (len(units) - 1)) - 1, 0)[units.of_row]


@_recorded
def bootstrap(
    times: int = 25,
    method: BootstrapMethod = "out_of_bag",
    samples: Sequence[Sequence[int] | Array] | Array | None = None,
) -> Scheme:
    """Fit on rows drawn with replacement, and score the rows that were not drawn.

    Args:
        times: How many samples to draw.
        method: `"out_of_bag"`; `"632"` or `"632+"`, which blend in the score on the training rows
            (Efron and Tibshirani 1997); or `"optimism"`, which corrects the training score.
        samples: Lists of row positions to use in place of random draws.
    """
    kind = str(method).lstrip("0.")
    if kind not in _BOOTSTRAPS:
        raise unknown("bootstrap method", kind, _BOOTSTRAPS)
    times = whole_number("times", times if samples is None else len(samples), 2, MOST_SPLITS)

    def draw(sample: Sample, rng: np.random.Generator) -> Iterable[Split]:
        refuse_time(sample, "The bootstrap")
        units, everything = Units(sample), np.arange(len(sample))
        splits = []
        for i in range(times):
            fit = _drawn_rows(units, rng) if samples is None else np.asarray(samples[i])
            also = (fit, everything) if kind == "optimism" else ()
            splits.append(
                Split(
                    i,
                    repeat=i,
                    held_out=everything[~np.isin(everything, fit)],
                    fitted=fit,
                    also_scored=also,
                )
            )
        return splits if samples is None else check_splits(splits, sample)

    label = {"out_of_bag": "", "optimism": " (optimism)"}.get(kind, f" (.{kind})")
    return Scheme(
        f"{times} bootstrap samples{label}", draw, _BOOTSTRAPS[kind], reusable=samples is None
    )


def _drawn_rows(units: Units, rng: np.random.Generator) -> Array:
    """Draw within strata, until every stratum that can spare a unit has one left out."""
    drawn = np.zeros(len(units), np.intp)
    for members in units.shuffled(rng):
        counts = np.ones(len(members), np.intp)
        while len(members) > 1 and counts.all():
            counts = np.bincount(
                rng.integers(len(members), size=len(members)), minlength=len(members)
            )
        drawn[members] = counts
    if drawn.all():
        raise FoldwiseError("There are too few rows or groups to leave any out. Add more.")
    return np.repeat(np.arange(len(units.of_row)), drawn[units.of_row])


@_recorded
def monte_carlo(times: int = 25, test: float = 0.25) -> Scheme:
    """Hold out a random share of the rows, several times over.

    Args:
        times: How many splits to draw.
        test: The share that each holds out.
    """
    times = whole_number("times", times, 2, MOST_SPLITS)

    def draw(sample: Sample, rng: np.random.Generator) -> Iterable[Split]:
        refuse_time(sample, "monte_carlo")
        return [Split(i, i, holdout(sample, test, rng)[1]) for i in range(times)]

    return Scheme(f"{times} random splits holding out {test:.0%}", draw)


@_recorded
def validation(test: float = 0.25) -> Scheme:
    """Hold out one share of the rows: the latest, if there is a time.

    Args:
        test: The share to hold out.
    """

    def draw(sample: Sample, rng: np.random.Generator) -> Iterable[Split]:
        fit, held_out = holdout(sample, test, rng)
        return [Split(0, 0, held_out, fit)]

    return Scheme(f"one validation split of {test:.0%}", draw)


@_recorded
def leave_one_out() -> Scheme:
    """Hold out each row in turn, or each group. Metrics are computed once, on all predictions."""

    def draw(sample: Sample, rng: np.random.Generator) -> Iterable[Split]:
        refuse_time(sample, "leave_one_out")
        units = Units(sample)
        if not 2 <= len(units) <= MOST_SPLITS:
            raise FoldwiseError(
                f"Leave-one-out would make {len(units):,} splits, and it takes 2 to "
                f"{MOST_SPLITS:,}. Use vfold."
            )
        return by_fold(units.of_row)

    return Scheme("leave-one-out", draw, "pooled")


@_recorded
def out_of_bag() -> Scheme:
    """Fit a forest once, and score each row with the trees that did not draw it."""

    def draw(sample: Sample, rng: np.random.Generator) -> Iterable[Split]:
        if sample.groups is not None or sample.time is not None:
            raise FoldwiseError(
                "A tree's out-of-bag rows share groups and times with its own rows, so their score "
                "would be too good. Use vfold with groups, or rolling with time."
            )
        everything = np.arange(len(sample))
        return [Split(0, 0, everything, everything)]

    return Scheme("out-of-bag rows", draw, out_of_bag=True)


@_recorded
def rolling(v: int = 10, window: int | None = None, gap: int | str | timedelta = 0) -> Scheme:
    """Score each of `v` periods with a model fitted on what came before it.

    The rows are cut into `v + 1` periods of about equal size, and equal times stay together.

    Args:
        v: The number of periods that are scored.
        window: The most periods that a fit uses. By default it uses the whole past.
        gap: What to leave out between a fit and its period, for a forecast that is made some time
            ahead: a number of rows, a `timedelta`, or a duration such as `"36h"` or `"2 weeks"`.
    """
    v = whole_number("v", v, 2, MOST_SPLITS)
    periods = v if window is None else whole_number("window", window, 1, v)
    days = _days(gap) if isinstance(gap, str | timedelta) else 0.0
    rows = 0 if isinstance(gap, str | timedelta) else whole_number("gap", gap, 0, 10**12)
    apart = f"{rows:,} row{'s' * (rows > 1)}" if rows else f"{days:g} day{'s' * (days != 1)}"

    def draw(sample: Sample, rng: np.random.Generator) -> Iterable[Split]:
        if sample.time is None:
            raise FoldwiseError("Rolling splits need a time. Give the Dataset time=, or use vfold.")
        if days and not sample.dated:
            raise FoldwiseError(
                "A gap that is a duration needs times that are dates, and these are numbers. "
                "Give the gap as a number of rows."
            )
        ordered = np.sort(sample.time)
        starts = start_times(sample)
        cuts = [-np.inf, *period_cuts(starts, v), np.inf]
        if len(cuts) - 2 < v:
            raise FoldwiseError(
                f"The times allow only {len(cuts) - 2} rolling splits, not {v}. Use fewer."
            )
        for i in range(1, v + 1):
            end = ordered[max(int(np.searchsorted(ordered, cuts[i])) - rows, 0)]
            end -= days and days + _INSTANT
            fit = (sample.time >= cuts[max(i - periods, 0)]) & (sample.time < end)
            if not fit.any():
                raise FoldwiseError(
                    f"A gap of {apart} leaves nothing to fit before period {i}. Use a shorter gap, "
                    "or fewer splits."
                )
            held_out = (starts >= cuts[i]) & (starts < cuts[i + 1])
            yield Split(i - 1, 0, np.flatnonzero(held_out), np.flatnonzero(fit))

    return Scheme(f"{v} rolling splits" + f" with a gap of {apart}" * bool(rows or days), draw)


def _days(duration: str | timedelta) -> float:
    if isinstance(duration, timedelta) and duration >= timedelta(0):
        return duration / timedelta(days=1)
    if found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+)", str(duration).strip()):
        for unit, days in _DAYS.items():
            if found[2] in (unit, unit + "s", "min" if unit == "minute" else unit[0]):
                return float(found[1]) * days
    raise FoldwiseError(
        f'gap is a number of rows, or a duration such as "7d", not {duration!r}. '
        "The units are s, min, h, d and w."
    )
