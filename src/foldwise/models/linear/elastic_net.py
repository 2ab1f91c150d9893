"""The elastic net, with glmnet's meaning of its penalty."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from foldwise.arrays import Settings
from foldwise.components import Parameter, Run, Spec, Tunable
from foldwise.data.sample import Sample
from foldwise.models.family import Grid, registered
from foldwise.models.linear.algebra import Design
from foldwise.models.linear.linear_family import LinearFamily, LinearState, linear_state
from foldwise.steps.encoding import encode
lazy from foldwise.models.linear.paths import fit_path

_MOST_DEFAULT_TERMS = 3000


class ElasticNet(LinearFamily[LinearState]):
    """A linear or logistic model with standardised columns, shrunk by a penalty.

    Args:
        penalty: Its strength: glmnet's lambda.
        mixture: The lasso's share of it, from 0 (ridge) to 1 (lasso): glmnet's alpha.
    """

    name = "elastic_net"
    parameters = (
        Parameter("penalty", 0.01, "real", low=0, log=True, simpler="higher"),
        Parameter("mixture", 0.5, "real", low=0, high=1, simpler="higher"),
    )
    shared = frozenset({"penalty", "mixture"})
    libraries = ("foldwise.models.linear.paths",)

    if TYPE_CHECKING:

        def __call__(
            self, penalty: Tunable[float] = ..., mixture: Tunable[float] = ...
        ) -> Spec[Self]: ...

    def default_space(self, sample: Sample) -> Grid:
        """From the penalty that would leave no column, down by halves."""
        _, encoded = encode.fit(sample, self.preparation({})[0].settings, Run())
        design = Design.of(encoded.x, sample.row_weights)
        targets = (
            sample.y[:, None] == np.arange(sample.classes) if sample.classes else sample.y[:, None]
        )
        top = 2 * np.abs((design.z[1:] * design.weights) @ targets).max() or 1.0
        count = 11 if len(sample) > 2 * len(design.z) else 7
        return {
            "penalty": [float(f"{top:.2g}") / 2**i for i in reversed(range(count))],
            "mixture": 0.5,
        }

    def too_costly(self, sample: Sample) -> str | None:
        terms = sum(min(max(len(column.levels), 1), 200) for column in sample.x.columns)
        # On a wide table, about as many terms as rows come into use.
        used = min(terms, len(sample))
        many = used * (sample.classes if sample.classes > 2 else 1) > _MOST_DEFAULT_TERMS
        return "it would have thousands of coefficients to solve for" if many else None

    def work(self, rows: int, columns: int) -> float:
        return 8 * super().work(rows, columns)

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[LinearState]:
        design = Design.of(sample.x, sample.row_weights)
        # glmnet standardises a numeric target, which weakens the ridge part by its sd.
        spread = (
            1.0
            if sample.classes
            else np.sqrt(design.weights @ (sample.y - design.weights @ sample.y) ** 2) or 1.0
        )
        pairs = sorted({(s["mixture"], s["penalty"]) for s in settings}, reverse=True)
        penalties = [
            (mix * size, np.full(len(design.z), (1 - mix) * size / spread)) for mix, size in pairs
        ]
        path, present = fit_path(sample, design.z, design.weights, penalties, run)
        if not design.wide and (free := [i for i, (_, size) in enumerate(pairs) if size == 0]):
            # With no penalty, nearly collinear columns can only be solved for in a basis.
            basis = design.basis()
            none = [(0.0, np.zeros(basis.shape[1]))]
            [plain], _ = fit_path(sample, basis.T @ design.z, design.weights, none, run)
            path = [basis @ plain if i in free else own for i, own in enumerate(path)]
        found = dict(zip(pairs, path, strict=True))
        terms = linear_state(sample, design, path[0], present)
        return [
            {**terms, "coefficients": design.in_units(found[s["mixture"], s["penalty"]])}
            for s in settings
        ]


elastic_net = registered(ElasticNet())
