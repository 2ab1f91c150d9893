"""One against one: from decisions between two classes to labels, scores and probabilities."""

from itertools import combinations

import numpy as np

from foldwise.arrays import Array
from foldwise.models.linear.platt import sigmoid


def class_pairs(present: Array) -> list[tuple[int, int]]:
    """A positive decision is for a pair's first class."""
    return list(combinations(present.tolist(), 2))


def count_votes(decisions: Array, present: Array, classes: int) -> tuple[Array, Array]:
    """Scores and labels from decisions with a last axis of pairs.

    A score is the class's votes, with its summed decisions to break ties in rank. As in libsvm, a
    tied label goes to the class that came first in the training rows, which is first in `present`.
    """
    sides = np.zeros((decisions.shape[-1], classes))
    for place, pair in enumerate(class_pairs(present)):
        sides[place, pair] = 1, -1
    votes = (decisions > 0) @ np.maximum(sides, 0) + (decisions <= 0) @ np.maximum(-sides, 0)
    sums = decisions @ sides
    label = present[votes[..., present].argmax(-1)].astype(np.int16)
    if classes == 2:
        return sums, label
    scores = votes + sums / (3 * (np.abs(sums) + 1))
    return np.where(np.isin(np.arange(classes), present), scores, -1), label


def couple(decisions: Array, sigmoids: Array, present: Array, classes: int) -> Array:
    """The probabilities that agree best with each pair's own (Wu, Lin and Weng 2004, method 2)."""
    count, shares = len(present), np.zeros((len(decisions), classes))
    wins, (first, second) = np.zeros((len(decisions), count, count)), np.triu_indices(count, 1)
    wins[:, first, second] = np.clip(sigmoid(sigmoids.T, decisions), 1e-15, 1 - 1e-15)
    wins[:, second, first] = 1 - wins[:, first, second]
    if count == 2:
        shares[:, present] = wins.sum(2)
        return shares
    system = np.ones((len(decisions), count + 1, count + 1))
    system[:, :count, :count], system[:, count, count] = -wins * wins.transpose(0, 2, 1), 0
    system[:, range(count), range(count)] = (wins**2).sum(1) + 1e-14
    shares[:, present] = np.maximum(np.linalg.solve(system, np.eye(count + 1)[count])[:, :count], 0)
    return shares / shares.sum(1, keepdims=True)
