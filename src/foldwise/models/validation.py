"""Rows that a model holds out from itself, to choose a setting or to calibrate."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.data.sample import Sample
from foldwise.errors import FitError
from foldwise.folds.inner import inner_splits

FOLDS = 4
_ENOUGH_HELD_OUT = 500


class Split(NamedTuple):
    fit: Array
    held_out: Array


def validation_splits(sample: Sample, seed: int, enough: int = _ENOUGH_HELD_OUT) -> list[Split]:
    """As few splits as hold out enough rows.

    They keep groups whole and hold out later rows, unless there is only one group or time.
    """
    pairs = (
        inner_splits(sample, FOLDS, seed)
        or inner_splits(replace(sample, time=None), FOLDS, seed)
        or inner_splits(replace(sample, time=None, groups=None), FOLDS, seed)
    )
    if not pairs:
        raise FitError("This model needs at least two rows. Give it more.")
    splits: list[Split] = []
    # In time, the last split has the most rows to fit.
    for fit, held_out in reversed(pairs):
        if sum(len(split.held_out) for split in splits) < enough:
            splits.append(Split(fit, held_out))
    return splits


def split_count(rows: int, enough: int = _ENOUGH_HELD_OUT) -> int:
    """About how many splits there are for this many rows."""
    return int(min(np.ceil(enough * FOLDS / rows), FOLDS))
