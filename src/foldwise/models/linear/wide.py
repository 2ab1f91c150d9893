"""Penalised fits with more terms than rows."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.models.linear.newton import Logit
from foldwise.models.linear.squares import Squares

_FEWEST_JOINING = 50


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
