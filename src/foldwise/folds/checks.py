"""Refuse splits that would leak."""

import numpy as np

from foldwise.data.sample import Sample
from foldwise.errors import FoldwiseError
from foldwise.folds.splits import Split

# Two folds then fit three rows and score three.
_FEWEST_ROWS = 6


def require_enough_rows(sample: Sample) -> None:
    if len(sample) < _FEWEST_ROWS:
        raise FoldwiseError(
            f"The table is too small to tune on: it has {len(sample)} rows, and folds need "
            f"at least {_FEWEST_ROWS}. Add rows, or fit one setting with fw.fit."
        )


def refuse_time(sample: Sample, scheme: str) -> None:
    if sample.time is not None:
        raise FoldwiseError(
            f"{scheme} would train on the future and score the past, and this Dataset has a time. "
            "Use fw.folds.rolling or fw.folds.validation."
        )


def check_splits(splits: list[Split], sample: Sample) -> list[Split]:
    """Check splits that came from the user, and return them."""
    if not splits:
        raise FoldwiseError("There are no splits. Give at least one.")
    for split in splits:
        if problem := _problem(split, sample):
            raise FoldwiseError(f"Split {split.id} {problem}")
    return splits


def _problem(split: Split, sample: Sample) -> str | None:
    n, held_out = len(sample), split.held_out
    for rows in (held_out, split.fitted):
        if (
            rows is not None
            and len(rows)
            and (rows.dtype.kind not in "iu" or not 0 <= rows.min() <= rows.max() < n)
        ):
            return f"has a position that is not a whole number from 0 to {n - 1}. Correct it."
    if not len(held_out) or not len(fit := split.fit_rows(n)):
        return "has no rows to fit, or none to score. Give it some of each."
    if np.bincount(fit, minlength=n)[held_out].any():
        return "scores rows that it also fits. Keep the two apart."
    if sample.groups is not None and np.isin(sample.groups[held_out], sample.groups[fit]).any():
        return (
            "has rows of one group on both sides, so its score would be too good. Use "
            "fw.folds.vfold, or a splitter that keeps groups whole, such as GroupKFold."
        )
    if sample.time is not None and sample.time[fit].max() > sample.time[held_out].min():
        return "fits rows that are later in time than rows it scores. Use fw.folds.rolling."
    return None
