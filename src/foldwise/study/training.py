"""What a fitted model remembers of its training rows, to judge the rows that it is given later."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.data.dataset import Dataset
from foldwise.data.table import Table

_MOST_NOTES = 8


@dataclass(frozen=True)
class Training:
    """Ranges, levels and fingerprints; never the rows themselves."""

    low: Array
    high: Array
    levels: list[Array]  # for each categorical column, the levels that occurred
    origin: str
    rows: Array
    hashes: Array  # sorted

    @classmethod
    def of(cls, data: Dataset) -> "Training":
        x = data.sample.x
        values = x.values
        levels = [np.unique(values[:, j]) for j in np.flatnonzero(x.categorical)]
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        return cls(low, high, levels, data.origin, data.positions, np.sort(data.row_hashes))

    def surprises(self, x: Table) -> list[str]:
        """Levels that training never had, and numbers far outside its range."""
        values, notes = x.values, []
        for j, seen in zip(np.flatnonzero(x.categorical), self.levels, strict=True):
            if count := int((~np.isin(values[:, j], seen) & ~np.isnan(values[:, j])).sum()):
                notes.append(
                    f'"{x.columns[j].name}" has a level unseen in training in {_rows(count)}, '
                    "treated as unknown."
                )
        reach = np.where(self.high > self.low, self.high - self.low, np.inf)
        far = ((values < self.low - reach) | (values > self.high + reach)).sum(0) * ~x.categorical
        for j in sorted(np.flatnonzero(far), key=lambda j: -far[j]):
            notes.append(
                f'"{x.columns[j].name}" is far outside its training range ({self.low[j]:g} to '
                f"{self.high[j]:g}) in {_rows(far[j])}. Check its units."
            )
        more = [f"{len(notes) - _MOST_NOTES} more columns have such values."]
        return notes[:_MOST_NOTES] + more * (len(notes) > _MOST_NOTES)

    def seen(self, data: Dataset | None, hashes: Array) -> int:
        """How many of these rows were trained on. `hashes` are theirs, in the model's coding."""
        if data is not None and data.origin == self.origin:
            return int(np.isin(data.positions, self.rows).sum())
        # Another table can be matched only by content. Rows also match by chance, about as often
        # as training rows match each other.
        matches = int(np.isin(hashes, self.hashes).sum())
        _, counts = np.unique(self.hashes, return_counts=True)
        by_chance = 1 - np.count_nonzero(counts == 1) / len(self.hashes)
        same_table = np.array_equal(np.sort(hashes), self.hashes)
        expected = by_chance * len(hashes)
        beyond_chance = matches > expected + 4 * np.sqrt(
            expected * (1 - by_chance)
        ) and matches >= 0.05 * len(hashes)
        return matches if same_table or beyond_chance else 0


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (int(count) != 1)}"
