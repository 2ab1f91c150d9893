"""Splits that come from the user: fold numbers, positions, or a scikit-learn splitter."""

import copy
import warnings
from collections.abc import Iterable, Sequence
from typing import Protocol, TypeGuard, runtime_checkable

import numpy as np

from foldwise.arrays import Array
from foldwise.data.sample import Sample
from foldwise.errors import FoldwiseError
from foldwise.folds.schemes import Scheme, by_fold, rolling, vfold
from foldwise.folds.splits import Split, check_splits


@runtime_checkable
class Splitter(Protocol):
    """A scikit-learn splitter."""

    def split(
        self, x: Array, y: Array, groups: Array | None, /
    ) -> Iterable[tuple[Array, Array]]: ...

    def get_n_splits(self) -> int: ...


# A number of folds, a scheme, or whatever `given` takes.
type FoldsLike = int | Scheme | Splitter | Iterable[object]


def given(x: Splitter | Iterable[object]) -> Scheme:
    """Your own splits. They are refused if they part a group or train on the future.

    Args:
        x: Each row's fold number; several such lists, as repeats; a list of `(fit, held_out)`
            positions; or a scikit-learn splitter.
    """
    listed = [] if isinstance(x, Splitter) else list(x)
    pairs = [item for item in listed if _is_pair(item)]

    def draw(sample: Sample, rng: np.random.Generator) -> Iterable[Split]:
        if isinstance(x, Splitter):
            splits = from_pairs(_ask_splitter(x, sample, int(rng.integers(2**31))))
        elif pairs and len(pairs) == len(listed):
            splits = from_pairs(pairs)
        else:
            splits = _from_fold_numbers(np.atleast_2d(np.asarray(listed)), len(sample))
        return check_splits(splits, sample)

    if isinstance(x, Splitter):
        return Scheme(type(x).__name__, draw)
    return Scheme("given splits", draw, reusable=False)


def _is_pair(item: object) -> TypeGuard[Sequence[Array]]:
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


def from_pairs(pairs: Iterable[Sequence[Array]]) -> list[Split]:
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


def _ask_splitter(splitter: Splitter, sample: Sample, seed: int) -> list[tuple[Array, Array]]:
    if getattr(splitter, "random_state", 0) is None:
        splitter = copy.copy(splitter)
        vars(splitter)["random_state"] = seed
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


def as_scheme(folds: FoldsLike, timed: bool) -> Scheme:
    """A scheme from what a user passed as `folds`."""
    if isinstance(folds, Scheme):
        return folds
    if isinstance(folds, int | np.integer):
        return rolling(int(folds)) if timed else vfold(int(folds))
    if isinstance(folds, str) or not isinstance(folds, Iterable | Splitter):
        raise FoldwiseError(
            f"Cannot split rows by {folds!r}. Give a number of folds, a scheme such as "
            "fw.folds.vfold(10), or a scikit-learn splitter."
        )
    return given(folds)
