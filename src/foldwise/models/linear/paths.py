"""Fit a whole path of penalties, each starting from the last."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.models.linear.algebra import gram
from foldwise.models.linear.newton import Logit
from foldwise.models.linear.quadratic import minimise
from foldwise.models.shares import present_classes

# Gives duplicate columns one answer: equal shares.
ADDED_RIDGE = 1e-10
_MANY_TERMS = 200
_FEWEST_JOINING = 50


class Squares:
    """Half the weighted mean squared error, fitted as `Logit` is."""

    def __init__(self, z: Array, y: Array, weights: Array) -> None:
        self.z, self.y, self.weights, self.centre = z, y, weights, weights @ y

    def start(self) -> Array:
        return np.r_[self.centre, np.zeros(len(self.z) - 1)][None]

    def pull(self, b: Array) -> Array:
        return ((self.y - b @ self.z) * self.weights) @ self.z.T

    def fit(self, b: Array, l1: Array | None, l2: Array, run: Run) -> Array:
        run.check_stop()
        curvature, diagonal, pull = self._products
        curvature.flat[:: len(curvature) + 1] = diagonal + l2
        start = b[0].copy()
        start[0] = 0
        found = minimise(curvature, pull, l1, start)
        found[0] += self.centre
        return found[None]

    @cached_property
    def _products(self) -> tuple[Array, Array, Array]:
        curvature = gram(self.z, self.weights)
        pull = self.z @ (self.weights * (self.y - self.centre))
        return curvature, curvature.diagonal().copy(), pull


class Wide:
    """A loss with more terms than rows, fitted without the cross-products of all its terms."""

    def __init__(self, z: Array, loss_of: Callable[[Array], Squares | Logit]) -> None:
        self.z, self.loss_of, self.whole = z, loss_of, loss_of(z)

    def start(self) -> Array:
        return self.whole.start()

    def fit(self, b: Array, l1: Array | None, l2: Array, run: Run) -> Array:
        if l1 is not None:
            return self._among_few(b, l1, l2, run)
        if np.ptp(l2[1:]):
            return self.whole.fit(b, None, l2, run)
        axes, loss = self._row_space
        found = loss.fit(np.c_[b[:, 0], b[:, 1:] @ axes], None, l2[: len(loss.z)], run)
        return np.c_[found[:, 0], found[:, 1:] @ axes.T]

    def _among_few(self, b: Array, l1: Array, l2: Array, run: Run) -> Array:
        """Fit the coefficients that pull hardest, until no other pulls harder than its penalty."""
        b, used, fitted = b.copy(), (b != 0) | (l1 == 0), False
        while True:
            # The margin lets in the duplicates of a term that is in use.
            excess = np.abs(self.whole.pull(b)) - l1 * (1 - 1e-4)
            waiting = np.flatnonzero((excess > 0) & ~used)
            if fitted and not len(waiting):
                return b
            room = max(_FEWEST_JOINING, np.count_nonzero(b))
            used.flat[waiting[np.argsort(-excess.flat[waiting])[:room]]] = True
            terms = used.any(0)
            loss = self._part(self.z[terms], used[:, terms])
            b[:, terms], fitted = loss.fit(b[:, terms], l1[terms], l2[terms], run), True

    @cached_property
    def _row_space(self) -> tuple[Array, Squares | Logit]:
        """An even ridge leaves nothing outside the span of the rows."""
        axes, coordinates = np.linalg.qr(self.z[1:])
        z = np.vstack([self.z[:1], coordinates])
        return axes, self._part(z, np.ones((len(self.start()), len(z)), bool))

    def _part(self, z: Array, chosen: Array) -> Squares | Logit:
        loss = self.loss_of(z)
        if isinstance(loss, Logit) and len(chosen) > 1:
            loss.restrict(chosen)
        return loss


def fit_path(
    sample: Sample,
    z: Array,
    weights: Array,
    penalties: Sequence[tuple[float | Array, Array]],
    run: Run,
) -> tuple[list[Array], Array | None]:
    """Coefficients (terms by outputs) for each L1 penalty and per-term L2 penalty, and the classes.

    The first row of `z` is the intercept's, which has no penalty. Give the strongest penalty first.
    """
    loss_of: Callable[[Array], Squares | Logit] = partial(Squares, y=sample.y, weights=weights)
    present, least = None, 0.0
    if sample.classes:
        present, y = present_classes(sample)
        if len(present) == 1:
            return [np.zeros((len(z), 1))] * len(penalties), present
        # With an output for every class, the intercepts are fixed only up to a constant.
        outputs, least = (1, 0.0) if len(present) == 2 else (len(present), 1e-8)
        loss_of = partial(Logit, y=y, weights=weights, classes=len(present), outputs=outputs)
    loss = Wide(z, loss_of) if len(z) > max(len(sample), _MANY_TERMS) else loss_of(z)
    b, slopes = loss.start(), np.r_[0.0, np.ones(len(z) - 1)]
    path: list[Array] = []
    sizes = [float(np.mean(l1 + l2)) for l1, l2 in penalties]
    for i, (l1, l2) in enumerate(penalties):
        ridge = np.maximum((l2 + ADDED_RIDGE) * slopes, least)
        if i >= 2:
            b = _carried_on(path[-2].T, b, *sizes[i - 2 : i + 1])
        b = loss.fit(b, l1 * slopes if np.any(l1) else None, ridge, run)
        path.append(b.T)
    return path, present


def _carried_on(before: Array, last: Array, *sizes: float) -> Array:
    """A guess at the next answer: between its kinks, a path is nearly straight in the penalty."""
    taken, next_ = sizes[0] - sizes[1], sizes[1] - sizes[2]
    if not 0 < next_ <= 1.01 * taken:
        return last
    guess = last + (last - before) * (next_ / taken)
    return np.where(guess * last > 0, guess, 0)
