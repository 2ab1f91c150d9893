"""Splits that come from the user: fold numbers, positions, or a scikit-learn splitter."""

import copy
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.data.sample import Sample
from foldwise.errors import FoldwiseError
from foldwise.folds.schemes import Scheme, by_fold, rolling, vfold
from foldwise.folds.splits import Split, check_splits


def given(x: Any) -> Scheme:
    """Your own splits: each row's fold number, or a list of `(fit, held_out)` positions.

    Several lists of fold numbers are repeats. A scikit-learn splitter is accepted too.
    """
    splitter = hasattr(x, "split") and hasattr(x, "get_n_splits")
    listed = [] if splitter else list(x)

    def draw(sample: Sample, rng: np.random.Generator) -> Iterable[Split]:
        if splitter:
            splits = from_pairs(_ask_splitter(x, sample, int(rng.integers(2**31))))
        elif listed and all(_is_pair(item) for item in listed):
            splits = from_pairs(listed)
        else:
            splits = _from_fold_numbers(np.atleast_2d(np.asarray(listed)), len(sample))
        return check_splits(splits, sample)

    return Scheme(type(x).__name__ if splitter else "given splits", draw, reusable=splitter)


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2 and all(np.ndim(p) == 1 for p in item)


def _from_fold_numbers(folds: Array, rows: int) -> list[Split]:
    if folds.ndim != 2 or folds.shape[1] != rows:
        raise FoldwiseError(
            f"There are {folds.shape[-1]:,} fold numbers for {rows:,} rows. Give one for each row "
            "of the Dataset, which leaves out rows with a blank target."
        )
    splits: list[Split] = []
    for repeat, fold in enumerate(folds):
        splits += by_fold(fold, len(splits), repeat)
    return splits


def from_pairs(pairs: Iterable[Any]) -> list[Split]:
    """A new repeat begins wherever a row is held out again."""
    splits, repeat = [], 0
    seen: set[int] = set()
    for i, (fit, held_out) in enumerate(pairs):
        rows = np.asarray(held_out)
        if not seen.isdisjoint(rows.tolist()):
            repeat, seen = repeat + 1, set()
        seen.update(rows.tolist())
        splits.append(Split(i, repeat, rows, np.asarray(fit)))
    return splits


def _ask_splitter(splitter: Any, sample: Sample, seed: int) -> list[tuple[Array, Array]]:
    if getattr(splitter, "random_state", 0) is None:
        splitter = copy.copy(splitter)
        splitter.random_state = seed
    # Splitters take the order of the rows for the order of time.
    order = (
        np.arange(len(sample)) if sample.time is None else np.argsort(sample.time, kind="stable")
    )
    groups = None if sample.groups is None else sample.groups[order]
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            pairs = list(splitter.split(np.empty((len(sample), 1)), sample.y[order], groups))
    except ValueError as error:
        raise FoldwiseError(f"{type(splitter).__name__} cannot split these rows: {error}") from None
    return [(order[fit], order[held_out]) for fit, held_out in pairs]


def as_scheme(folds: Any, timed: bool) -> Scheme:
    """A scheme from what a user passed as `folds`."""
    if isinstance(folds, Scheme):
        return folds
    if isinstance(folds, int | np.integer):
        return rolling(int(folds)) if timed else vfold(int(folds))
    if isinstance(folds, str) or not (
        isinstance(folds, Iterable) or hasattr(folds, "get_n_splits")
    ):
        raise FoldwiseError(
            f"Cannot split rows by {folds!r}. Give a number of folds, a scheme such as "
            "fw.folds.vfold(10), or a scikit-learn splitter."
        )
    return given(folds)
