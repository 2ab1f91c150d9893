"""Logistic regression and linear discriminant analysis."""

from collections.abc import Sequence

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.sample import Label, Sample
from foldwise.data.target import label_names
from foldwise.metrics.sums import ratio
from foldwise.models.family import Details, registered
from foldwise.models.linear.algebra import Design, gram
from foldwise.models.linear.linear_family import (
    LinearState,
    Unpenalised,
    classes_present,
    linear_state,
)
from foldwise.models.linear.standard_errors import standard_errors
from foldwise.models.shares import present_classes
lazy from foldwise.models.linear.newton import Logit, SparseLogit

# Too small to move an ordinary fit, yet it keeps the coefficients finite if the classes separate.
_RIDGE = 1e-9
_LEAST_VARIANCE = 1e-11
_MANY_COEFFICIENTS = 150


class Discriminants(LinearState):
    priors: Array
    means: Array
    discriminants: Array  # they are only for showing, so a fit that is not kept has none


class Logistic(Unpenalised[LinearState]):
    """Logistic regression with no penalty; multinomial for more than two classes."""

    name = "logistic"
    tasks = ("classification",)
    measures = ("t", *Unpenalised.measures)
    libraries = ("foldwise.models.linear.newton",)

    def work(self, rows: int, columns: int) -> float:
        return 6 * super().work(rows, columns)

    def solve(self, sample: Sample, design: Design, run: Run) -> LinearState:
        present, y = present_classes(sample)
        if len(present) == 1:
            return linear_state(sample, design, np.zeros((len(design.z), 1)), present)
        basis, errors = design.basis(), None
        found = _fit_sparse(design, basis, y, run) if len(present) == 2 else None
        if found is not None and not run.kept:
            return linear_state(sample, design, found, present)
        logit = Logit(design.rotated(basis), y, design.weights, len(present), len(present) - 1)
        if found is not None:
            b = np.linalg.solve(basis, found).T
        elif len(present) > 2 and logit.seen.size > _MANY_COEFFICIENTS:
            b = logit.fit_whitened(logit.start(), _RIDGE, run, precision=1e-9)
        else:
            start = _discriminant(logit) if len(present) == 2 else logit.start()
            b = logit.fit(start, None, np.full(len(logit.z), _RIDGE), run, precision=1e-8)
        if run.kept and len(logit.blocks) == 1 and not design.wide:
            shares = logit.shares(b)
            errors = standard_errors(
                sample,
                logit.z,
                (logit.wanted - shares) * design.weights,
                inverse=np.linalg.inv(logit.hessian(shares) + _RIDGE * np.eye(b.size)),
                variance=1 / len(sample),
                units=design.in_units(basis),
            )
        return linear_state(sample, design, basis @ b.T, present, errors=errors)


def _discriminant(logit: Logit) -> Array:
    """A start for two classes, unless it is worse than none. On orthonormal terms it is free."""
    share, pull = logit.seen[0, 0], logit.seen[0, 1:]
    variance = share * (1 - share)
    within = variance - pull @ pull
    if not within > variance / 4:
        return logit.start()
    start = np.concatenate([logit.start()[0, :1], pull / within])[None]
    start[0, 0] -= (pull @ pull) / within * (0.5 - share) / variance
    entropy = -share * np.log(share) - (1 - share) * np.log1p(-share)
    return start if logit.loss(start) < entropy else logit.start()


def _fit_sparse(design: Design, basis: Array, y: Array, run: Run) -> Array | None:
    """Two classes' coefficients for `design.z`, if its zeros make a sparse fit the quicker."""
    if (sparse := design.sparse(basis)) is None:
        return None
    z, shifts = sparse
    logit = SparseLogit(z, y, design.weights, classes=2, outputs=1)
    b = logit.fit(logit.start(), None, np.full(len(shifts), _RIDGE), run, precision=1e-8)
    b[0, 0] += b[0] @ shifts
    return b.T


class Lda(Unpenalised[Discriminants]):
    """Linear discriminant analysis, with the pooled covariance over rows less classes, as in MASS.

    With too few rows to estimate that covariance, it is shrunk halfway to its diagonal.
    """

    name = "lda"
    tasks = ("classification",)

    def solve(self, sample: Sample, design: Design, run: Run) -> Discriminants:
        present, y = present_classes(sample)
        members = (y == np.arange(len(present))[:, None]) * design.weights
        priors, freedom = members.sum(1), max(len(sample) - len(present), 1)
        means, basis = design.z @ members.T / priors, design.basis()[:, 1:]
        centres = basis.T @ means
        # The basis has unit total variance, so what is not between the classes is within them.
        within = np.eye(len(centres)) - gram(centres, priors)
        if len(centres) >= freedom:
            within = (within + basis.T @ basis) / 2
        # Where the classes separate, there is no variance within them.
        within = within * (len(sample) / freedom) + _LEAST_VARIANCE * np.eye(len(within))
        directions = np.linalg.solve(within, centres)
        coefficients = basis @ directions
        coefficients[0] = np.log(priors) - (centres * directions).sum(0) / 2
        axes = _discriminant_axes(priors, basis, centres, within) if run.kept else basis[:, :0]
        return {
            **linear_state(sample, design, coefficients, present),
            "priors": priors,
            "means": design.means + np.nan_to_num(ratio(means[1:].T, design.factors)),
            "discriminants": design.in_units(axes)[1:],
        }

    def details(self, state: Discriminants, labels: Sequence[Label]) -> Details:
        names, terms = (
            [label_names(labels)[k] for k in classes_present(state)],
            {"term": state["terms"]},
        )
        return {
            "coefficients": terms
            | {f"LD{k}": axis.tolist() for k, axis in enumerate(state["discriminants"].T, 1)},
            "priors": {
                "class": [labels[k] for k in classes_present(state)],
                "prior": state["priors"].tolist(),
            },
            "means": terms
            | {name: mean.tolist() for name, mean in zip(names, state["means"], strict=True)},
        }


def _discriminant_axes(priors: Array, basis: Array, centres: Array, within: Array) -> Array:
    variances, vectors = np.linalg.eigh(within)
    sphering = vectors / np.sqrt(np.maximum(variances, _LEAST_VARIANCE))
    axes, centres = basis @ sphering, sphering.T @ centres
    directions = np.linalg.svd(centres * np.sqrt(priors), full_matrices=False)[0]
    return axes @ directions[:, : len(priors) - 1]


logistic = registered(Logistic())
lda = registered(Lda())
