"""Penalised logistic regression, for any number of classes, by Newton's method."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.models.linear.algebra import gram, stretches
from foldwise.models.linear.quadratic import minimise
from foldwise.models.shares import softmax

_MOST_ROUNDS = 200
# Past this many coefficients the Hessian is too large, and classes take turns.
_MOST_AT_ONCE, _MOST_CHOSEN_AT_ONCE = 1500, 6000
# The coefficients that a step moves: some outputs' rows, or those that a mask marks.
type Block = slice | Array


class Logit:
    """The weighted mean log loss of coefficients that are outputs by terms.

    With one output fewer than classes, the first class scores 0.
    """

    hessian_lasts = 3  # rounds, close to the answer

    def __init__(self, z: Array, y: Array, weights: Array, classes: int, outputs: int) -> None:
        self.z, self.weights, self.anchored = z, weights, outputs < classes
        self.wanted = (y == np.arange(classes - outputs, classes)[:, None]).astype(float)
        self.seen = (self.wanted * weights) @ z.T
        self._last: tuple[Array, Array, Array] | None = None
        together = outputs * z.shape[0] <= _MOST_AT_ONCE
        self.blocks: list[Block] = (
            [slice(0, outputs)] if together else [slice(k, k + 1) for k in range(outputs)]
        )

    def restrict(self, chosen: Array) -> None:
        """From now on, `fit` moves only the coefficients that this mask marks."""
        self.blocks = [chosen]
        if chosen.sum() > _MOST_CHOSEN_AT_ONCE:
            self.blocks = [chosen & own[:, None] for own in np.eye(len(chosen), dtype=bool)]

    def start(self) -> Array:
        """The intercepts alone."""
        b, shares = np.zeros(self.seen.shape), np.maximum(self.wanted @ self.weights, 1e-12)
        b[:, 0] = np.log(shares) - (
            np.log(max(1 - shares.sum(), 1e-12)) if self.anchored else np.log(shares).mean()
        )
        return b

    def shares(self, b: Array) -> Array:
        return self._scores_and_shares(b)[1]

    def _scores_and_shares(self, b: Array) -> tuple[Array, Array]:
        """The last are kept: a step's loss, the next step and the next penalty all need them."""
        if self._last is not None and np.array_equal(b, self._last[0]):
            return self._last[1:]
        scores = b @ self.z
        if self.anchored and len(b) == 1:
            shares = 1 / (1 + np.exp(np.minimum(-scores, 700)))
        elif self.anchored:
            shares = softmax(np.vstack([np.zeros(scores.shape[1]), scores]), 0)[1:]
        else:
            shares = softmax(scores, 0)
        self._last = b.copy(), scores, shares
        return scores, shares

    def pull(self, b: Array) -> Array:
        """The way downhill from `b`, for every coefficient."""
        return self._downhill(self.shares(b))

    def _downhill(self, shares: Array, outputs: slice = slice(None)) -> Array:
        return self.seen[outputs] - (shares[outputs] * self.weights) @ self.z.T

    def loss(self, b: Array) -> float:
        """The log of a row's sum of exponentials is its top score less the log of its top share."""
        scores, shares = self._scores_and_shares(b)
        top, most = scores.max(0), shares.max(0)
        if self.anchored:
            top, most = np.maximum(top, 0), np.maximum(most, 1 - shares.sum(0))
        return float(self.weights @ (top - np.log(most)) - (b * self.seen).sum())

    def hessian(self, shares: Array) -> Array:
        if len(shares) == 1:
            return gram(self.z, self.weights * shares[0] * (1 - shares[0]))
        return self._hessian_among(shares, np.ones((len(shares), len(self.z)), bool))

    def _hessian_among(self, shares: Array, chosen: Array) -> Array:
        outputs, terms = np.nonzero(chosen)
        curvature = np.zeros((len(terms), len(terms)))
        for rows in stretches(len(terms), len(self.weights)):
            curvature -= gram(self.z[terms, rows] * shares[outputs, rows], self.weights[rows])
        for k in np.unique(outputs):
            own = slice(*np.searchsorted(outputs, [k, k + 1]))
            z = self.z if chosen[k].all() else self.z[terms[own]]
            curvature[own, own] = gram(z, self.weights * shares[k] * (1 - shares[k]))
        return curvature

    def _local(self, b: Array, block: Block, fresh: bool) -> tuple[Array, Array | None]:
        """A block's way downhill, and if `fresh` its Hessian."""
        shares = self.shares(b)
        if isinstance(block, slice):
            hessian = self.hessian(shares[block]) if fresh else None
            return self._downhill(shares, block).ravel(), hessian
        return self._downhill(shares)[block], self._hessian_among(shares, block) if fresh else None

    def fit_whitened(self, b: Array, ridge: float, run: Run, precision: float) -> Array:
        """For many orthonormal terms: each step is found by products, with no Hessian.

        Classes that nearly separate need very many products, and then `fit` takes over.
        """

        def objective(at: Array) -> float:
            return self.loss(at) + ridge * float((at**2).sum()) / 2

        value, budget = None, b.size // 2
        for _ in range(_MOST_ROUNDS):
            run.check_stop()
            shares = self.shares(b)
            downhill = self._downhill(shares) - ridge * b
            step, budget = self._conjugate_step(shares, downhill, ridge, budget)
            b, value = _halved(b, slice(None), step, objective, value)
            if not budget:
                break
            if (step * downhill).sum() < precision:
                return b
        return self.fit(b, None, np.full(len(self.z), ridge), run, precision)

    def _conjugate_step(
        self, shares: Array, downhill: Array, ridge: float, budget: int
    ) -> tuple[Array, int]:
        weighted = shares * self.weights
        # With orthonormal terms, the Hessian is close to the classes' mean covariance.
        guess = np.linalg.inv(np.diag(weighted.sum(1) + ridge) - weighted @ shares.T)
        step, rest = np.zeros(downhill.shape), downhill.copy()
        direction = guess @ rest
        first = size = float((rest * direction).sum())
        while budget and size > first * min(0.01, first**0.5):
            budget -= 1
            change = direction @ self.z
            change -= np.einsum("kn,kn->n", shares, change)
            bent = (change * weighted) @ self.z.T + ridge * direction
            length = size / float((direction * bent).sum())
            step, rest = step + length * direction, rest - length * bent
            scaled, before = guess @ rest, size
            size = float((rest * scaled).sum())
            direction = scaled + size / before * direction
        return step, budget

    def fit(
        self, b: Array, l1: Array | None, l2: Array, run: Run, precision: float = 1e-7
    ) -> Array:
        """Minimise from `b`, with an L1 and an L2 penalty for each term."""

        def objective(at: Array) -> float:
            penalty = (at**2 @ l2).sum() / 2 + (0 if l1 is None else (np.abs(at) @ l1).sum())
            return self.loss(at) + float(penalty)

        together, ridges = len(self.blocks) == 1, np.tile(l2, (len(b), 1))
        lassos = None if l1 is None else np.tile(l1, (len(b), 1))
        last, curvature, value = np.inf, np.empty(0), None
        for round_ in range(_MOST_ROUNDS):
            run.check_stop()
            # Close to the answer the Hessian barely changes, and it is the dear part.
            fresh, moved = not together or last > 1e-3 or round_ % self.hessian_lasts == 0, 0.0
            for block in self.blocks:
                now, ridge = b[block].ravel(), ridges[block].ravel()
                downhill, hessian = self._local(b, block, fresh)
                if hessian is not None:
                    curvature = hessian
                    curvature.flat[:: len(curvature) + 1] += ridge + 1e-12
                pull = downhill - ridge * now + curvature @ now
                lasso = None if lassos is None else lassos[block].ravel()
                step = minimise(curvature, pull, lasso, now) - now
                size = float(step @ curvature @ step)
                # A short step cannot overshoot, unless the classes nearly separate.
                risky = size > 1e-2 or (round_ > 6 and size > 1e-9)
                b, value = (
                    _halved(b, block, step, objective, value)
                    if risky
                    else (_moved(b, block, step), None)
                )
                moved += size
            # A step with a fresh Hessian squares the error, so a small one leaves next to nothing.
            if moved < (precision if fresh and together else precision * 1e-3):
                break
            last = moved
        return b


class SparseLogit(Logit):
    """For two classes, with `z` a SciPy sparse array."""

    z: Any
    hessian_lasts = 1

    def hessian(self, shares: Array) -> Array:
        weighted = self.z.copy()
        weighted.data *= (self.weights * shares[0] * (1 - shares[0]))[weighted.indices]
        return np.asarray((weighted @ self._by_row).toarray())

    @cached_property
    def _by_row(self) -> Any:
        return self.z.T.tocsr()


def _moved(b: Array, block: Block, step: Array) -> Array:
    moved = b.copy()
    moved[block] += step.reshape(b[block].shape)
    return moved


def _halved(
    b: Array, block: Block, step: Array, objective: Callable[[Array], float], before: float | None
) -> tuple[Array, float]:
    """Take the step, halved until the objective falls. Returns the objective there too."""
    before = objective(b) if before is None else before
    for halvings in range(30):
        moved = _moved(b, block, step / 2**halvings)
        if (after := objective(moved)) <= before + 1e-15:
            break
    return moved, after
