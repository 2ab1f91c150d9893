"""What each level of a column says of the target: by its own rows, or by its terms.

The rows are summed by level first, so no later work grows with their number. Each inner split's fit
and the fit to all the rows are the columns of one matrix, and are solved together.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.sample import Sample

# Each is tried in turn, until one gains too little on the last.
_SMOOTHINGS = (100.0, 30.0, 10.0, 3.0, 1.0, 0.3)
_PENALTIES = (100.0, 20.0, 5.0, 1.5, 0.4, 0.1)
_LEAST_GAIN = 1.01
# Effects must explain this many rows' worth of variance in the held-out rows: two standard errors.
_CHANCE = 4.0
_LEAST_SCORE = 1.5
_TOLERANCE = 0.03
_MOST_ROUNDS = 20
_BINS = 16
_ROWS_FOR_BINS = 5000


class Fits(NamedTuple):
    """Levels by fits. The last fit is the one to all the rows."""

    effects: Array
    duals: Array  # of a ridge: the weight of each level's terms in its coefficients


@dataclass(frozen=True)
class Totals:
    """Levels by fits: the weight and the sum of targets, of the rows fitted and held out."""

    weights: Array
    sums: Array
    held_weights: Array
    held_sums: Array
    variance: float

    @classmethod
    def of(
        cls, level: Array, target: Array, weights: Array, splits: Sequence[tuple[Array, Array]]
    ) -> Totals:
        """Each fit's target is centred on its own rows, whose mean says nothing of the others."""
        size, weighted = int(level.max()) + 1, weights * target

        def by_level(values: Array, parts: Iterable[Array | slice]) -> Array:
            return np.column_stack([np.bincount(level[p], values[p], size) for p in parts])

        fitted: list[Array | slice] = [*(fit for fit, _ in splits), slice(None)]
        held: list[Array | slice] = [*(held_out for _, held_out in splits), slice(0)]
        fit_weights, sums = by_level(weights, fitted), by_level(weighted, fitted)
        held_weights, means = by_level(weights, held), sums.sum(0) / fit_weights.sum(0)
        return cls(
            weights=fit_weights,
            sums=sums - fit_weights * means,
            held_weights=held_weights,
            held_sums=by_level(weighted, held) - held_weights * means,
            variance=float(np.mean((weights * (target - means[-1])) ** 2)),
        )

    def best(self, path: Iterable[Fits]) -> Fits:
        """The fits that best predict the held-out rows, at the scale that does; or zeros."""
        nothing = np.zeros(self.weights.shape, np.float32)
        most, best = 0.0, Fits(nothing, nothing)
        for fits in path:
            agreement = (fits.effects * self.held_sums).sum()
            size = (fits.effects**2 * self.held_weights).sum()
            explained = agreement**2 / size if agreement > 0 < size else 0.0
            if explained > max(most, _CHANCE * self.variance):
                best = Fits(fits.effects * (agreement / size), fits.duals * (agreement / size))
            if explained <= _LEAST_GAIN * most:
                break
            most = explained
        return best


def shrunken_means(totals: Totals) -> Iterator[Fits]:
    """Each level's mean, drawn less and less towards 0."""
    for smoothing in _SMOOTHINGS:
        effects = totals.sums / (totals.weights + smoothing)
        yield Fits(effects, effects)


def ridge_path(totals: Totals, terms: csr_array, pieces: csr_array, run: Run) -> Iterator[Fits]:
    """Ridge regressions on `terms` beside `terms @ pieces`, with a falling penalty.

    That product would be ten times the size of its factors, so it is never formed. Each dual system
    is solved by preconditioned conjugate gradients, from the answer to the last.
    """
    by_term, by_piece = terms.T, pieces.T

    def kernel(duals: Array) -> Array:
        own = by_term @ duals
        own += pieces @ (by_piece @ own)
        return terms @ own

    # In units of the target's spread, single precision is enough.
    spread = np.sqrt(totals.variance) or 1.0
    roots = np.sqrt(totals.weights).astype(np.float32)
    wanted = _ratio(totals.sums / spread, roots).astype(np.float32)
    enough = _TOLERANCE**2 * _dots(wanted, wanted)
    solution, effects = np.zeros((2, *wanted.shape), np.float32)
    for penalty in _PENALTIES:
        residual, diagonal = wanted - roots * effects - penalty * solution, roots**2 + penalty
        direction = residual / diagonal
        progress = _dots(residual, direction)
        for _ in range(_MOST_ROUNDS):
            run.check_stop()
            if (_dots(residual, residual) <= enough).all():
                break
            moved = kernel(roots * direction)
            product = roots * moved + penalty * direction
            step = _ratio(progress, _dots(direction, product))
            solution += step * direction
            effects += step * moved
            residual -= step * product
            before, progress = progress, _dots(residual, residual / diagonal)
            direction = residual / diagonal + _ratio(progress, before) * direction
        yield Fits(spread * effects, spread * roots * solution)


def spelling_matters(totals: Totals, terms: csr_array, pieces: csr_array) -> bool:
    """Whether levels that are spelled alike have like means, by a score test.

    If not, as with codes that are issued at random, a ridge could only learn each level's own mean.
    """
    means = totals.sums[:, -1] / (totals.weights[:, -1] + 1)
    from_others = np.zeros(len(means))
    for design in (terms, terms @ pieces):
        from_others += design @ (design.T @ means) - design.power(2).sum(1) * means
    products = means * from_others
    return bool(products.sum() > _LEAST_SCORE * np.sqrt(2 * products @ products))


def unexplained(sample: Sample, targets: Array, columns: Iterable[int]) -> Array:
    """The targets, less the additive effects of these columns.

    A level has few rows, and what the other columns explain would be noise in its mean.
    """
    weights = sample.row_weights
    left = (targets - weights @ targets / len(sample)).T.copy()
    for j in columns:
        values = sample.x.column(j)
        bins = sample.x.columns[j].places(values) if sample.x.categorical[j] else _binned(values)
        sizes = np.bincount(bins, weights)
        for target in left:
            means = _ratio(np.bincount(bins, weights * target), sizes)
            between = sizes @ means**2
            by_chance = np.count_nonzero(sizes) * np.mean((weights * target) ** 2)
            if between > 2 * by_chance:
                target -= (1 - by_chance / between) * means[bins]
    return left.T


def _binned(values: Array) -> Array:
    """Bins of about equal size, and then one for blanks."""
    some = values[:: 1 + len(values) // _ROWS_FOR_BINS]
    some = np.sort(some[~np.isnan(some)])
    edges = np.unique(some[np.arange(_BINS) * len(some) // _BINS]) if len(some) else some
    return np.searchsorted(np.r_[edges, np.inf], values)


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->j", a, b)


def _ratio(above: Array, below: Array) -> Array:
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)
