"""One against one: from decisions between two classes to labels, scores and probabilities."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from foldwise.arrays import Array
from foldwise.models.linear.platt import sigmoid


def rows_of_pairs(y: Array, present: Array) -> Iterator[tuple[int, int, Array]]:
    """Each machine's two classes, and their rows. A positive decision is for the first class."""
    members = {label: np.flatnonzero(y == label) for label in present.tolist()}
    for first, second in combinations(members, 2):
        yield first, second, np.sort(np.concatenate([members[first], members[second]]))


def against_each(decisions: Array, count: int) -> Array:
    """A last axis of pairs as two axes of classes: the decision for one against the other."""
    square = np.zeros((*decisions.shape[:-1], count, count))
    first, second = np.triu_indices(count, 1)
    square[..., first, second], square[..., second, first] = decisions, -decisions
    return square


def count_votes(decisions: Array, present: Array, classes: int) -> tuple[Array, Array]:
    """Scores and labels from decisions with a last axis of pairs.

    A score is the class's votes, with its summed decisions to break ties in rank. As in libsvm, a
    tied label goes to the class that came first in the training rows, which is first in `present`.
    """
    count = len(present)
    votes, sums = np.zeros((2, count, *decisions.shape[:-1]))
    by_pair, start = np.moveaxis(decisions, -1, 0), 0
    for first in range(count - 1):
        own = by_pair[start : start + count - 1 - first]
        votes[first] += (own > 0).sum(0)
        votes[first + 1 :] += own <= 0
        sums[first] += own.sum(0)
        sums[first + 1 :] -= own
        start += len(own)
    scores = np.full((*decisions.shape[:-1], classes), 0.0 if classes == 2 else -1.0)
    own_scores = sums if classes == 2 else votes + sums / (3 * (np.abs(sums) + 1))
    scores[..., present] = np.moveaxis(own_scores, 0, -1)
    return scores, present[votes.argmax(0)].astype(np.int16)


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
