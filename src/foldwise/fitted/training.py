"""What a fitted model remembers of its training rows, to judge the rows that it is given later."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.data import wording
from foldwise.data.dataset import Dataset
from foldwise.data.table import Column, Table
from foldwise.explanation.summary import Summary, summarise

_MOST_NOTES = 8


@dataclass(frozen=True)
class Training:
    """Ranges, levels, histograms and fingerprints; never the rows themselves."""

    low: Array
    high: Array
    levels: list[Array]  # for each categorical column, the levels that occurred
    origin: str
    rows: Array
    hashes: Array  # sorted
    summary: Summary | None = None  # format 1 has none

    @classmethod
    def of(cls, data: Dataset) -> Training:
        x = data.sample.x
        categorical, lows, highs = np.flatnonzero(x.categorical), [], []
        occurs = [np.zeros(len(x.columns[j].levels) + 2, bool) for j in categorical]
        for _, values in x.blocks():
            lows.append(np.fmin.reduce(values))
            highs.append(np.fmax.reduce(values))
            for j, own in zip(categorical, occurs, strict=True):
                own[x.columns[j].places(values[:, j])] = x.columns[j].spelling != "text"
        levels = [np.flatnonzero(own[:-1]) for own in occurs]
        low, high = np.fmin.reduce(lows), np.fmax.reduce(highs)
        return cls(
            low=low,
            high=high,
            levels=levels,
            origin=data.origin,
            rows=data.positions,
            hashes=np.sort(data.row_hashes),
            summary=summarise(data.sample),
        )

    def typical_row(self, columns: Sequence[Column]) -> Table:
        """A row of values that each occurred."""
        return Table(np.nan_to_num(self.low)[None], columns)

    def trial_rows(self, columns: Sequence[Column]) -> Table:
        """The typical row; then the ranges' other ends, unknown levels and blanks."""
        row = self.typical_row(columns)
        unknown = np.where(row.categorical, [len(c.levels) for c in columns], row.values)
        return Table(np.vstack([row.values, self.high, unknown, row.values * np.nan]), columns)

    def strange_rows(self, x: Table) -> Array:
        """For each column, how many rows have a level that training lacked or a far-out number.

        Every text is new, so one is strange only if it is too long to be read whole.
        """
        values, reach = x.values, np.where(self.high > self.low, self.high - self.low, np.inf)
        counts = ((values < self.low - reach) | (values > self.high + reach)).sum(0)
        for j, seen in zip(np.flatnonzero(x.categorical), self.levels, strict=True):
            if x.columns[j].spelling == "text":
                counts[j] = np.isin(values[:, j], wording.too_long(x.columns[j])).sum()
            else:
                counts[j] = (~np.isin(values[:, j], seen) & ~np.isnan(values[:, j])).sum()
        return counts

    def surprises(self, x: Table) -> list[str]:
        return self.in_words(self.strange_rows(x), x.columns)

    def in_words(self, strange_rows: Array, columns: Sequence[Column]) -> list[str]:
        notes = []
        order = np.lexsort((-strange_rows, np.array([c.kind != "category" for c in columns])))
        for j in order[strange_rows[order] > 0].tolist():
            name, rows = columns[j].name, _rows(strange_rows[j])
            if columns[j].spelling == "text":
                notes.append(wording.cut_note(name, strange_rows[j]))
            elif columns[j].kind == "category":
                how = "judged by its spelling" if columns[j].spelling else "treated as unknown"
                notes.append(f'"{name}" has a level unseen in training in {rows}, {how}.')
            else:
                notes.append(
                    f'"{name}" is far outside its training range ({self.low[j]:g} to '
                    f"{self.high[j]:g}) in {rows}. Check its units."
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
