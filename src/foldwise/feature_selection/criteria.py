"""What makes a subset good: a resampled metric, BIC, or the variance that it explains."""

from collections.abc import Sequence

import numpy as np
lazy from scipy.linalg.lapack import dpotrf, dtrtrs

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.engine.engine import Engine
from foldwise.engine.fitting import Job
from foldwise.feature_selection.selection import Setup
from foldwise.feature_selection.subset_fits import OnSubsets
from foldwise.folds.supplied import FoldsLike
from foldwise.inspection.univariate import independent_rows
from foldwise.models.linear.algebra import Design, gram
from foldwise.pipeline.recipe import Recipe
from foldwise.steps.encoding import encode
from foldwise.study import resampling

type Subset = tuple[int, ...]
_MOST_AT_ONCE, _MOST_CELLS = 256, 1 << 21
# Makes collinear columns solvable, and is too small to move any other answer.
_RIDGE = 1e-12


class Criterion:
    """Gives subsets their merits. Higher is better, and a failure has -inf."""

    name: str
    sign = 1  # times a merit, the value that is shown
    failure: str | None = None
    # Whether a label metric was undefined in a fold, so that merits are now of pooled predictions.
    pooled = False

    def merits(self, subsets: Sequence[Subset]) -> Array:
        raise NotImplementedError


class Resampled(Criterion):
    """Each subset is a candidate, and all meet the same splits."""

    def __init__(self, setup: Setup, sample: Sample, folds: FoldsLike) -> None:
        metric = setup.metrics[0]
        self.name, self.sign = metric.name, metric.sign
        self._family = OnSubsets(setup.model.label, setup.model.recipe)
        resamples, _ = resampling.draw(folds, sample, [metric], setup.seed)
        self._engine = Engine(Job(sample, (metric,)), resamples, setup.seed, setup.workers)

    def merits(self, subsets: Sequence[Subset]) -> Array:
        merits = []
        for start in range(0, len(subsets), _MOST_AT_ONCE):
            results = self._engine.start_afresh()
            lot = subsets[start : start + _MOST_AT_ONCE]
            results.pool([0] if self.pooled else [])
            entered = [results.add("", {}, Recipe(self._family.choose(columns=s))) for s in lot]
            self._engine.evaluate(entered)
            self.pooled = bool(results.pooled)
            merits += [results.merit(candidate) for candidate in entered]
            self.failure = self.failure or results.outcome(entered[0]).failure
        return np.nan_to_num(merits, nan=-np.inf)


class Explained(Criterion):
    """The share of the table's variance that a subset explains, from one set of cross-products."""

    name = "variance"

    def __init__(self, sample: Sample) -> None:
        self._encoding, encoded = encode.fit(sample, encode.choose(drop_first=True).settings, Run())
        self._design = design = Design.of(encoded.x, sample.row_weights)
        owners = np.array([column.source for column in encoded.x.columns])
        self._terms = [np.flatnonzero(owners == name).tolist() for name in sample.x.names]
        self._products = gram(design.z[1:], design.weights)
        self._with_targets = self._cross_products(sample)

    def _cross_products(self, sample: Sample) -> Array:
        """Terms by targets, for targets whose variances add up to 1."""
        return self._products / np.sqrt(self._products.trace() or 1)

    def merit(self, explained: Array | float, terms: Array) -> Array:
        """It never falls as more is explained, nor rises with more terms."""
        return np.asarray(explained)

    def merits(self, subsets: Sequence[Subset]) -> Array:
        terms = [self._terms_of(subset) for subset in subsets]
        sizes, explained = np.array(list(map(len, terms))), np.zeros(len(terms))
        for size in np.unique(sizes[sizes > 0]):
            same = np.flatnonzero(sizes == size)
            cells = len(same) * size * (size + self._with_targets.shape[1])
            for lot in np.array_split(same, min(1 + cells // _MOST_CELLS, len(same))):
                chosen = np.array([terms[i] for i in lot])
                products = self._products[chosen[:, :, None], chosen[:, None]] + _RIDGE * np.eye(
                    size
                )
                pull = self._with_targets[chosen]
                explained[lot] = (pull * np.linalg.solve(products, pull)).sum((1, 2))
        return self.merit(explained, sizes)

    def ceilings(self, fixed: Subset, free: Subset) -> Array:
        """For each i, what `fixed` and `free[i:]` explain together.

        No part of them explains more.
        """
        order = self._terms_of((*fixed, *free[::-1]))
        products = self._products[order][:, order]
        products.flat[:: len(order) + 1] += _RIDGE
        lower, failed = dpotrf(products, lower=True)
        if failed:
            return np.ones(len(free))
        gains = (dtrtrs(lower, self._with_targets[order], lower=True)[0] ** 2).sum(1)
        ends = np.cumsum([len(self._terms[j]) for j in (*fixed, *free[::-1])])[len(fixed) :]
        return np.append(0, np.cumsum(gains))[ends][::-1]

    def on_new_rows(self, subset: Subset, x: Table, weights: Array) -> float:
        """The share of new rows' variance that it explains, with these rows' coefficients."""
        terms, design = self._terms_of(subset), self._design
        z = (encode.transform(self._encoding, x).values - design.means) * design.factors
        products = self._products[terms][:, terms] + _RIDGE * np.eye(len(terms))
        rest = z - z[:, terms] @ np.linalg.solve(products, self._products[terms])
        return float(1 - (weights @ rest**2).sum() / (weights @ z**2).sum())

    def _terms_of(self, subset: Subset) -> list[int]:
        return [term for column in subset for term in self._terms[column]]


class Bic(Explained):
    """For least squares: n log(RSS / TSS) + (terms + 1) log n.

    With weights or groups, n is the number of independent rows that a typical term rests on.
    """

    name, sign = "bic", -1

    def __init__(self, sample: Sample) -> None:
        super().__init__(sample)
        self.rows = float(np.median(independent_rows(self._design.z[1:].T, sample)))

    def _cross_products(self, sample: Sample) -> Array:
        design = self._design
        y = sample.y - design.weights @ sample.y
        return (design.z[1:] @ (design.weights * y))[:, None] / (
            np.sqrt(design.weights @ y**2) or 1
        )

    def merit(self, explained: Array | float, terms: Array) -> Array:
        bic = self.rows * np.log(np.maximum(1 - explained, 1e-10)) + (terms + 1) * np.log(self.rows)
        return np.where(terms < self.rows - 1, -bic, -np.inf)
