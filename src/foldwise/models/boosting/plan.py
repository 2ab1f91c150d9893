"""What a setting comes to on a table of some shape, and what it costs."""

import math
from typing import NamedTuple

from foldwise.arrays import LANES, Settings
from foldwise.models.boosting.state import MOST_BINS

# Splits are judged by at most this many gradients, however many classes there are.
MOST_GRADIENTS = 7


class Plan(NamedTuple):
    """A setting with nothing left to the table."""

    symmetric: bool
    leaves: int
    rate: float
    penalty: float
    min_leaf: int
    row_share: float
    column_share: float
    noise: float
    bins: int
    cuts: int

    @classmethod
    def of(cls, settings: Settings, rows: int, columns: int) -> Plan:
        leaves = max(min(settings["leaves"], rows), 2)
        return cls(
            symmetric=settings["symmetric"],
            leaves=1 << (leaves.bit_length() - 1) if settings["symmetric"] else leaves,
            rate=float(settings["rate"]),
            penalty=float(settings["penalty"]),
            min_leaf=settings["min_leaf"],
            row_share=float(settings["row_share"] or _usual_share(rows, settings["min_leaf"])),
            column_share=float(settings["column_share"]),
            noise=float(settings["noise"]),
            bins=settings["bins"] or _usual_bins(rows, columns),
            cuts=settings["cuts"] or _usual_cuts(rows),
        )

    @property
    def splits(self) -> int:
        return self.leaves.bit_length() - 1 if self.symmetric else self.leaves - 1

    def cost(self, trees: int, rows: int, columns: int, classes: int) -> float:
        """About the nanoseconds that a fit takes on one core."""
        outputs = classes if classes > 2 else 1
        planes, lanes = planes_of(outputs, self.min_leaf), LANES * math.ceil(columns / LANES)
        histograms = self.leaves / 2 if self.symmetric else self.leaves - 1
        visits = rows * self.row_share * (1 + math.log2(self.leaves) / 3)
        summing = 0.9 * planes * visits * lanes
        scanning = histograms * (150 + 0.2 * planes * lanes * self.bins)
        routing = rows * (4 * outputs + 0.15 * self.splits)
        coding = 500_000 + columns * (10_000 + 20 * rows)
        return coding + trees * (summing + scanning + routing)


def planes_of(outputs: int, min_leaf: int) -> int:
    return 1 + min(outputs, MOST_GRADIENTS) // 2 + (min_leaf > 1)


def _usual_share(rows: int, min_leaf: int) -> float:
    """`min_leaf` counts the rows that were drawn, so a tree draws enough for several leaves."""
    return min(max(0.3, 30 / rows, 16 * min_leaf / rows), 1.0)


def _usual_bins(rows: int, columns: int) -> int:
    if rows >= 20_000:
        return MOST_BINS
    return 32 if columns > 50 else 64 if rows < 3000 else 128


def _usual_cuts(rows: int) -> int:
    return min(max(rows // 100, 8), MOST_BINS)
