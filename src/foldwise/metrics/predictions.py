"""What a metric compares: the truth, and the predictions of one or more candidates."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.data.sample import Label, Sample


class Truth(NamedTuple):
    """The target of some rows: numbers, or places in `labels`."""

    y: Array
    labels: tuple[Label, ...] = ()
    positive: int = 1
    weights: Array | None = None
    positions: Array | None = None  # in the table as the user gave it

    @classmethod
    def of(cls, sample: Sample) -> Truth:
        return cls(sample.y, sample.labels, sample.positive, sample.weights, sample.rows)

    @property
    def classes(self) -> int:
        return len(self.labels)

    def rows(self, positions: Array | slice) -> Truth:
        weights = None if self.weights is None else self.weights[positions]
        in_table = None if self.positions is None else self.positions[positions]
        return Truth(self.y[positions], self.labels, self.positive, weights, in_table)


class Predictions(NamedTuple):
    """Arrays of candidates by rows.

    `score` ranks the rows and `probability` is calibrated; for most models they are one array.
    With two classes they are for the positive class. With more, they have a last axis of classes.
    """

    response: Array
    score: Array | None = None
    probability: Array | None = None

    @classmethod
    def of_shares(cls, shares: Array, positive: int) -> Predictions:
        """From probabilities with a last axis of classes. A tie goes to the first class."""
        if shares.shape[-1] > 2:
            return cls(shares.argmax(-1).astype(np.int16), shares, shares)
        probability = np.ascontiguousarray(shares[..., positive])
        return cls((shares[..., 1] > shares[..., 0]).astype(np.int16), probability, probability)

    @classmethod
    def join(cls, parts: Sequence[Predictions], axis: int) -> Predictions:
        """Concatenate candidates (axis 0) or rows (axis 1)."""
        if len(parts) == 1:
            return parts[0]

        def joined(arrays: list[Array | None]) -> Array | None:
            present = [array for array in arrays if array is not None]
            return np.concatenate(present, axis) if len(present) == len(arrays) else None

        response = np.concatenate([part.response for part in parts], axis)
        score = joined([part.score for part in parts])
        if all(part.probability is part.score for part in parts):
            return cls(response, score, score)
        return cls(response, score, joined([part.probability for part in parts]))

    def candidates(self, places: Array | list[int] | slice) -> Predictions:
        return self.mapped(lambda array: array[places])

    def rows(self, positions: Array | slice) -> Predictions:
        return self.mapped(lambda array: array[:, positions])

    def mapped(self, change: Callable[[Array], Array]) -> Predictions:
        score = None if self.score is None else change(self.score)
        if self.probability is self.score:
            return Predictions(change(self.response), score, score)
        probability = None if self.probability is None else change(self.probability)
        return Predictions(change(self.response), score, probability)


def all_classes(probability: Array, positive: int) -> Array:
    """One candidate's probabilities, with a column for each class even when there are two."""
    if probability.ndim == 2:
        return probability
    return np.column_stack([1 - probability, probability][:: 1 if positive else -1])
