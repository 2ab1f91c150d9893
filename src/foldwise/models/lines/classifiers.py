"""Logistic regression and linear discriminant analysis."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise.arrays import Array, Settings, State
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.data.target import label_names
from foldwise.models.family import registered
from foldwise.models.lines.algebra import Design, LinearFamily, gram, linear_state
from foldwise.models.shares import present_classes

# Too small to move an ordinary fit, yet it keeps the coefficients finite if the classes separate.
_RIDGE = 1e-9


class Logistic(LinearFamily):
    """Logistic regression with no penalty; multinomial for more than two classes."""

    name = "logistic"
    tasks = ("classification",)
    libraries = ("foldwise.models.lines.newton",)

    def work(self, rows: int, columns: int) -> float:
        return 6 * super().work(rows, columns)

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[State]:
        from foldwise.models.lines.newton import Logit

        design, (present, y) = (
            Design.of(sample.x.values, sample.row_weights),
            present_classes(sample),
        )
        if len(present) == 1:
            return [linear_state(sample, np.zeros((len(design.z), 1)), present)] * len(settings)
        basis, errors = design.basis(), None
        logit = Logit(basis.T @ design.z, y, design.weights, len(present), len(present) - 1)
        b = logit.fit(logit.start(), None, np.full(basis.shape[1], _RIDGE), run, precision=1e-8)
        if run.kept and len(logit.blocks) == 1:
            covariance = np.linalg.inv(
                logit.hessian(logit.shares(b)) + _RIDGE * np.eye(b.size)
            ) / len(sample)
            blocks, units = covariance.reshape(*b.shape, *b.shape), design.in_units(basis)
            errors = np.sqrt(
                np.abs([((units @ blocks[k, :, k]) * units).sum(1) for k in range(len(b))])
            ).T
        return [linear_state(sample, design.in_units(basis @ b.T), present, errors=errors)] * len(
            settings
        )


class Lda(LinearFamily):
    """Linear discriminant analysis, with the pooled covariance over rows less classes, as in MASS.

    With too few rows to estimate that covariance, it is shrunk halfway to its diagonal.
    """

    name = "lda"
    tasks = ("classification",)

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[State]:
        design, (present, y) = (
            Design.of(sample.x.values, sample.row_weights),
            present_classes(sample),
        )
        members = (y == np.arange(len(present))[:, None]) * design.weights
        priors, freedom = members.sum(1), max(len(sample) - len(present), 1)
        means, basis = design.z @ members.T / priors, design.basis()[:, 1:]
        centres = basis.T @ means
        # The basis has unit total variance, so what is not between the classes is within them.
        within = np.eye(len(centres)) - gram(centres, priors)
        if len(centres) >= freedom:
            within = (within + basis.T @ basis) / 2
        variances, vectors = np.linalg.eigh(within * len(sample) / freedom)
        sphering = vectors / np.sqrt(np.maximum(variances, 1e-9))
        axes, centres = basis @ sphering, sphering.T @ centres
        coefficients = axes @ centres
        coefficients[0] = np.log(priors) - (centres**2).sum(0) / 2
        shown = _summary(sample, design, members, axes, centres) if run.kept else {}
        return [linear_state(sample, design.in_units(coefficients), present, **shown)] * len(
            settings
        )

    def details(self, state: State, labels: Sequence[Any]) -> dict[str, Any]:
        names, terms = [label_names(labels)[k] for k in state["present"]], {"term": state["terms"]}
        return {
            "coefficients": terms
            | {f"LD{k}": axis.tolist() for k, axis in enumerate(state["discriminants"].T, 1)},
            "priors": {
                "class": [labels[k] for k in state["present"]],
                "prior": state["priors"].tolist(),
            },
            "means": terms
            | {name: mean.tolist() for name, mean in zip(names, state["means"], strict=True)},
        }


def _summary(sample: Sample, design: Design, members: Array, axes: Array, centres: Array) -> State:
    priors = members.sum(1)
    directions = np.linalg.svd(centres * np.sqrt(priors), full_matrices=False)[0][
        :, : len(priors) - 1
    ]
    discriminants = design.in_units(axes @ directions)[1:]
    return {
        "priors": priors,
        "means": members @ sample.x.values / priors[:, None],
        "discriminants": discriminants,
    }


logistic = registered(Logistic())
lda = registered(Lda())
