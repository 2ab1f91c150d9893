"""Rows as the engine sees them, and their fingerprints."""

import hashlib
import zlib
from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array
from foldwise.data.table import Absent, Table
from foldwise.errors import FoldwiseError

# A class, as the user wrote it.
type Label = str | bool | int | float
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Sample:
    """Predictors, target and roles."""

    x: Table
    y: Array  # numbers, or each row's place in `labels`
    labels: tuple[Label, ...]  # empty for a numeric target
    positive: int  # the place of the positive class, when there are two
    rows: Array  # positions in the table as the user gave it
    weights: Array | None = None
    groups: Array | None = None
    time: Array | None = None
    dated: bool = False  # whether the times are dates, as days since 1970

    def __len__(self) -> int:
        return len(self.y)

    @property
    def classes(self) -> int:
        return len(self.labels)

    @property
    def row_weights(self) -> Array:
        """Weights that average 1, so that their unit cannot matter to a fit."""
        return np.ones(len(self)) if self.weights is None else self.weights / self.weights.mean()

    def take(self, positions: Array) -> Sample:
        weights, groups, time = (
            None if role is None else role[positions]
            for role in (self.weights, self.groups, self.time)
        )
        return Sample(
            x=self.x.take(positions),
            y=self.y[positions],
            labels=self.labels,
            positive=self.positive,
            rows=self.rows[positions],
            weights=weights,
            groups=groups,
            time=time,
            dated=self.dated,
        )

    def require_predictors(self) -> None:
        if isinstance(self.x, Absent):
            raise FoldwiseError(
                "This needs the table, and the study holds no copy of it. If it was saved, pass "
                "the Dataset that it was tuned on as data=."
            )

    def with_x(self, x: Table) -> Sample:
        return replace(self, x=x)

    def without_x(self) -> Sample:
        """The target and roles alone, which are cheap to keep or to send."""
        return self.with_x(Absent(len(self), ()))


def _mixed(words: Array) -> Array:
    words ^= words >> np.uint64(32)
    words *= _ODD
    words ^= words >> np.uint64(29)
    return words


def row_hashes(x: Table, y: Array) -> Array:
    """64 bits for each row, equal for rows with the same predictors and target."""
    factors = _mixed(np.arange(1, len(x.columns) + 2, dtype=np.uint64) * _ODD) | np.uint64(1)
    hashes = np.empty(len(x), np.uint64)
    # Each table numbers its own texts, so they are known by their content.
    texts = {j: _checksums(c.levels) for j, c in enumerate(x.columns) if c.spelling == "text"}
    for rows, values in x.blocks():
        block = np.column_stack([values, y[rows]]) + 0.0
        for j, checksums in texts.items():
            block[:, j] = checksums[x.columns[j].places(block[:, j])]
        block[np.isnan(block)] = np.inf  # NaN has many bit patterns, and no row holds infinity.
        hashes[rows] = _mixed(block.view(np.uint64)) @ factors
    return hashes


def _checksums(texts: tuple[str, ...]) -> Array:
    return np.array([*(zlib.crc32(text.strip().encode()) for text in texts), np.nan, np.nan])


def digest(*parts: Array | str | None) -> str:
    """A short fingerprint of arrays and text."""
    state = hashlib.sha256()
    for part in parts:
        data = (
            np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode()
        )
        state.update(hashlib.sha256(data).digest())
    return state.hexdigest()[:32]
