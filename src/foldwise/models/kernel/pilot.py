"""Small fits inside the training rows, which choose the inputs' weights and the penalty.

An input's weight comes from the squared slope of the last fit along it: the recursive feature
machine of Radhakrishnan and others, with a diagonal metric.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.models.kernel.laplace import Laplace, solve, squared_slopes
from foldwise.models.validation import Split

_ROWS_FOR_SLOPES = 400
_MOST_TARGETS_FOR_SLOPES = 8
_MOST_ROUNDS = 4
# A power under 1 keeps one noisy fit from silencing an input.
_POWER = 0.8
# The root mean squared distance between two rows.
_TYPICAL_DISTANCE = 1 / 3
# The lightest inputs are dropped: those past this share of the weight, or of the saved cells.
_SHARE_KEPT = 0.99
_MOST_CELLS = 2_000_000
_FIRST_PENALTY = 0.1
_PENALTY_STEP = 4.0
_MOST_PENALTY_STEPS = 3


class Trial(NamedTuple):
    """A small fit on each split, and how they did on the rows held out."""

    scales: list[Array]  # the square roots of the inputs' weights
    penalty: float
    round: int
    coefficients: list[Array]
    scores: Array
    loss: float


@dataclass(frozen=True)
class Pilot:
    x: Array
    targets: Array
    weights: Array
    splits: list[Split]
    rows: int  # the most in one fit
    run: Run

    @property
    def held_out(self) -> Array:
        return np.concatenate([split.held_out for split in self.splits])

    @cached_property
    def variances(self) -> Array:
        return self.x.var(0)

    def best(self, penalty: float | None) -> Trial:
        """Reweight while that helps; then, if no penalty is given, move it while that helps."""
        equal = [self.scales_for(np.ones(self.x.shape[1]))] * len(self.splits)
        best = self._trial(equal, _FIRST_PENALTY, 0)
        while best.round < _MOST_ROUNDS:
            trial = self._trial(self.reweighted(best), _FIRST_PENALTY, best.round + 1)
            if trial.loss >= best.loss:
                break
            best = trial
        if penalty is not None:
            return self._trial(best.scales, penalty, best.round)
        for step in (_PENALTY_STEP, 1 / _PENALTY_STEP):
            for _ in range(_MOST_PENALTY_STEPS):
                trial = self._trial(best.scales, best.penalty * step, best.round)
                if trial.loss >= best.loss:
                    break
                best = trial
            if best.penalty != _FIRST_PENALTY:
                break
        return best

    def scales_for(self, input_weights: Array) -> Array:
        """The factors that give the inputs these weights, and the rows their typical distance."""
        spreads = input_weights * self.variances
        heaviest_first = np.argsort(-spreads, kind="stable")
        running = spreads[heaviest_first].cumsum()
        needed = 1 + np.count_nonzero(running < _SHARE_KEPT * spreads.sum())
        spreads[heaviest_first[min(needed, _MOST_CELLS // len(self.x)) :]] = 0
        squares = np.where(spreads > 0, input_weights, 0) / (2 * spreads.sum() or 1)
        return (_TYPICAL_DISTANCE * np.sqrt(squares)).astype(np.float32)

    def pooled(self, scales: list[Array]) -> Array:
        return self.scales_for(np.mean(np.square(scales, dtype=np.float64), axis=0))

    def reweighted(self, trial: Trial) -> list[Array]:
        found = []
        for split, scales, coefficients in zip(
            self.splits, trial.scales, trial.coefficients, strict=True
        ):
            self.run.check_stop()
            rows = self._window(split, trial.round)
            centres, some = self.x[rows] * scales, slice(_ROWS_FOR_SLOPES)
            mixed = self._few_targets(coefficients)
            slopes = squared_slopes(centres, mixed, centres[some], self.weights[rows][some])
            found.append(self.scales_for((slopes * scales**2) ** _POWER))
        return found

    def _few_targets(self, coefficients: Array) -> Array:
        """Random mixtures of many classes have, on average, the same squared slopes."""
        if coefficients.shape[1] <= _MOST_TARGETS_FOR_SLOPES:
            return coefficients
        shape = (coefficients.shape[1], _MOST_TARGETS_FOR_SLOPES)
        rng = np.random.default_rng(self.run.seed)
        return coefficients @ rng.standard_normal(shape, np.float32)

    def _trial(self, scales: list[Array], penalty: float, round_: int) -> Trial:
        coefficients, parts = [], []
        for split, factors in zip(self.splits, scales, strict=True):
            rows, used = self._window(split, round_), np.flatnonzero(factors)
            centres, points = (
                self.x[some][:, used] * factors[used] for some in (rows, split.held_out)
            )
            solved = solve(centres, self.targets[rows], self.weights[rows], penalty, self.run)
            coefficients.append(solved)
            parts.append(Laplace(centres)(points) @ solved)
        scores, held_out = np.concatenate(parts), self.held_out
        loss = self.weights[held_out] @ ((scores - self.targets[held_out]) ** 2).sum(1)
        return Trial(scales, penalty, round_, coefficients, scores, float(loss))

    def _window(self, split: Split, round_: int) -> Array:
        """Each round fits other rows, if there are enough."""
        return np.roll(split.fit, round_ * self.rows)[: self.rows]


def pilot_rows(centres: int) -> int:
    """The most rows in a small fit. The dozen or so of them then cost about as much as the last."""
    return min(max(round(0.3 * centres), 300), 1500)
