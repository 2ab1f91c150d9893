"""What is being predicted: the task, the classes and the positive class."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, Literal

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.data import columns, missing
from foldwise.data.sample import Label
from foldwise.errors import FoldwiseError, listing, unknown
from foldwise.io.grid import comparable

type Task = Literal["classification", "regression"]
CLASSIFICATION: Final = "classification"
REGRESSION: Final = "regression"
TASKS: tuple[Task, ...] = CLASSIFICATION, REGRESSION
MOST_CLASSES = 1000
# Whole numbers with no more distinct values than this may be either classes or amounts.
FEW_VALUES = 20
_NO_YES = [
    ("0", "1"),
    ("-1", "1"),
    ("false", "true"),
    ("no", "yes"),
    ("n", "y"),
    ("negative", "positive"),
    ("neg", "pos"),
]
# The labels 0.00 and +1 keep their spelling, and are still a no and a yes.
_PADDING = re.compile(r"^\+|[.,]0+$")


@dataclass(frozen=True)
class Target:
    """`task` is None while whole numbers could be either; `positive` is None if not known."""

    name: str
    task: Task | None
    labels: tuple[Label, ...] = ()
    positive: Label | None = None

    @property
    def positive_place(self) -> int:
        """Which of two classes the scores are for. With no positive class, the later one."""
        return 1 if self.positive is None else self.labels.index(self.positive)

    def encode(self, series: pl.Series) -> Array:
        """Numbers, or places in `labels`, with NaN for blanks."""
        if not self.labels:
            return columns.numbers(columns.interpret(series))
        codes = columns.level_codes(series, label_names(self.labels))
        if len(new := np.flatnonzero(codes == len(self.labels))):
            raise FoldwiseError(
                f'Row {new[0] + 1} of "{self.name}" is "{series[int(new[0])]}", which is not among '
                f"the classes {listing(self.labels)}. Correct it, or leave such rows out."
            )
        return codes


def label_names(labels: Sequence[Label]) -> tuple[str, ...]:
    return tuple(columns.level_names(pl.Series(list(labels), strict=False)))


def describe_target(
    series: pl.Series, task: Task | None, positive: Label | None, declared: bool = False
) -> Target:
    """Fix the task and classes from the target's values and what the user said.

    `declared` says that the values are categories, each a class however like another it is.
    """
    if task not in (None, *TASKS):
        raise unknown("task", task, TASKS)
    task = task or (CLASSIFICATION if positive is not None or declared else None)
    if task == REGRESSION or (
        task is None and series.dtype == pl.String and series.n_unique() > FEW_VALUES
    ):
        series = columns.interpret(series, ', or give task="classification"')
    values = columns.distinct(series)
    if len(values) < 2:
        found = f"is always {listing(values)}" if len(values) else "is blank in every row"
        raise FoldwiseError(f'The target "{series.name}" {found}. Choose a column that varies.')
    task = task or implied_task(values, len(series) - series.null_count())
    if task == REGRESSION:
        if positive is not None:
            raise FoldwiseError("Regression has no positive class. Leave out positive=.")
        return Target(series.name, task)
    labels = class_labels(values, declared or series.dtype == pl.Categorical)
    return Target(series.name, task, labels, positive_label(labels, positive))


def refuse_missing_codes(series: pl.Series, task: Task | None) -> None:
    """A guess about the target would change what is scored, so the user has to say."""
    if task == REGRESSION:
        values = columns.numbers(columns.interpret(series))
    elif series.dtype.is_numeric():
        values = columns.numbers(series)
    else:
        return
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    codes = missing.find_codes(values) if missing.looks_like_code(ends).any() else ()
    if task == CLASSIFICATION:  # Classes have no distances, and 99 often stands for "other".
        codes = tuple(code for code in codes if code <= -99 or code >= 999)
    if codes:
        name, shown = series.name, missing.codes_in_words(codes)
        raise FoldwiseError(
            f'The target "{name}" is {shown} in {np.isin(values, codes).sum():,} rows, far from '
            "its other values, which looks like a code for missing. Leave those rows out with "
            f'missing={{"{name}": [{shown}]}} (--missing), or keep them with '
            f'missing={{"{name}": []}}.'
        )


def implied_task(values: pl.Series, rows: int) -> Task | None:
    """The task that a target's distinct values show; None if they could be classes or amounts."""
    if columns.is_text(values) or len(values) == 2:
        return CLASSIFICATION
    few = len(values) <= min(FEW_VALUES, rows / 2)
    return None if few and values.dtype.is_numeric() and (values % 1 == 0).all() else REGRESSION


def class_labels(values: pl.Series, declared: bool = False) -> tuple[Label, ...]:
    """Distinct values as classes. Unless they are declared, `Yes` beside `yes` is a slip."""
    if len(values) > MOST_CLASSES:
        raise FoldwiseError(
            f'The target "{values.name}" has {len(values):,} classes, and the limit is '
            f"{MOST_CLASSES:,}. Merge classes, or check that this is the right column."
        )
    labels = tuple(v if isinstance(v, str | int | float) else str(v) for v in values.to_list())
    if declared or isinstance(values.dtype, pl.Enum):
        return labels
    if pair := columns.twins(map(str, labels)):
        raise FoldwiseError(
            f'The target "{values.name}" has both "{pair[0]}" and "{pair[1]}". Spell them alike if '
            "they are one class. If they are two, declare the column categorical."
        )
    return labels


def positive_label(labels: Sequence[Label], given: Label | None) -> Label | None:
    """The class that was named, or the yes of a no/yes pair, or None."""
    names = [comparable(name) for name in label_names(labels)]
    if given is None:
        names = [_PADDING.sub("", name) for name in names]
        pair = next((pair for pair in _NO_YES if sorted(pair) == sorted(names)), None)
        return None if pair is None else labels[names.index(pair[1])]
    if len(labels) > 2:
        raise FoldwiseError(
            f"A positive class needs two classes, and there are {len(labels)}: {listing(labels)}. "
            "Leave out positive=."
        )
    if given in labels:
        return labels[labels.index(given)]
    spelled = label_names([given])[0]
    place = columns.level_codes(pl.Series([spelled]), label_names(labels))[0]
    if place < len(labels):
        return labels[int(place)]
    raise unknown("class", given, labels)


def yes_no_pair(only: Label, positive: Label | None) -> tuple[Label, Label]:
    """Two classes, when rows show only one."""
    word = comparable(str(only))
    if positive is not None and positive != only and comparable(str(positive)) != word:
        return only, positive
    if only in (0, 1):
        return (False, True) if isinstance(only, bool) else (0, 1)
    for no, yes in _NO_YES:
        if word in (no, yes):
            return (only, yes) if word == no else (no, only)
    return f"not {only}", only
