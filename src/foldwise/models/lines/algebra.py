"""Standardised columns, and a basis for them that is safe from collinearity."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from foldwise.arrays import Array, State
from foldwise.components import Choice
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.models.family import Family, Outputs
from foldwise.models.shares import class_shares
from foldwise.steps.encoding import encode

# A direction with less than this share of the largest variance is taken to be an exact dependency.
_NEGLIGIBLE = 1e-13


class Design(NamedTuple):
    """Columns with weighted mean 0 and variance 1, as rows of `z` under a first row of ones."""

    z: Array
    weights: Array  # they add up to 1
    means: Array
    factors: Array  # 1 / sd, or 0 for a constant column

    @classmethod
    def of(cls, x: Array, weights: Array) -> "Design":
        weights = weights / weights.sum()
        z, means = np.empty((x.shape[1] + 1, len(x))), weights @ x
        z[0] = 1.0
        np.subtract(x.T, means[:, None], out=z[1:])
        spread = np.sqrt(z[1:] ** 2 @ weights)
        factors = np.divide(
            1, spread, out=np.zeros(len(means)), where=spread > 1e-12 * np.abs(means)
        )
        z[1:] *= factors[:, None]
        return cls(z, weights, means, factors)

    def in_units(self, coefficients: Array) -> Array:
        """Coefficients of `z` (terms by outputs) as coefficients of the columns as they came."""
        slopes = coefficients[1:] * self.factors[:, None]
        return np.vstack([coefficients[0] - self.means @ slopes, slopes])

    def basis(self) -> Array:
        """A matrix B for which the rows of `B.T @ z` are orthonormal and span those of `z`.

        Fits in this basis give collinear columns equal shares, and cope with more columns than
        rows.
        """
        wide = len(self.z) > self.z.shape[1]
        rooted = self.z[1:] * np.sqrt(self.weights) if wide else self.z[1:]
        variances, vectors = np.linalg.eigh(
            rooted.T @ rooted if wide else gram(rooted, self.weights)
        )
        kept = variances > _NEGLIGIBLE * max(variances[-1], 1) * np.sqrt(len(variances))
        variances, vectors = variances[kept], vectors[:, kept]
        basis = np.zeros((len(self.z), len(variances) + 1))
        basis[0, 0] = 1.0
        basis[1:, 1:] = rooted @ vectors / variances if wide else vectors / np.sqrt(variances)
        return basis


def gram(z: Array, weights: Array) -> Array:
    if len(z) <= 24:
        # For a few terms, BLAS's general product is quicker than its symmetric one.
        return (z * weights) @ z.T
    rooted = z * np.sqrt(weights)
    return rooted @ rooted.T


def linear_state(
    sample: Sample, coefficients: Array, present: Array | None = None, **more: Any
) -> State:
    """`coefficients` is terms by outputs.

    With one output fewer than classes, the first class scores 0.
    """
    return {
        "coefficients": coefficients,
        "terms": sample.x.names,
        "classes": sample.classes,
        "present": present,
        **more,
    }


class LinearFamily(Family):
    """A model whose scores are an intercept plus a weighted sum of its terms."""

    brief_below = 100_000

    def preparation(self, settings: dict[str, Any]) -> tuple[Choice, ...]:
        return (encode.choose(drop_first=True),)

    def work(self, rows: int, columns: int) -> float:
        return rows * columns * (1 + min(rows, columns) / 30)

    def terms(self, state: State, x: Table) -> Array:
        return x.values

    def predict(self, states: Sequence[State], x: Table, run: Any) -> Outputs:
        first, coefficients = states[0], np.hstack([state["coefficients"] for state in states])
        scores = coefficients[1:].T @ self.terms(first, x).T + coefficients[0, :, None]
        scores = scores.reshape(len(states), -1, len(x)).transpose(0, 2, 1)
        return Outputs(class_shares(scores, first) if first["classes"] else scores)

    def details(self, state: State, labels: Sequence[Any]) -> dict[str, Any]:
        coefficients, terms = state["coefficients"], ["(intercept)", *state["terms"]]
        outputs = coefficients.shape[1]
        table: dict[str, Any] = {
            "term": terms * outputs,
            "coefficient": coefficients.T.ravel().tolist(),
        }
        if outputs > 1:
            modelled = state["present"][-outputs:]
            table = {"class": [labels[k] for k in modelled for _ in terms], **table}
        if state.get("errors") is not None:
            errors = state["errors"].T.ravel()
            ratios = np.divide(
                coefficients.T.ravel(), errors, out=np.full(len(errors), np.nan), where=errors > 0
            )
            table |= {"se": errors.tolist(), "z" if labels else "t": ratios.tolist()}
        against = (
            {"log_odds_against": labels[state["present"][0]]}
            if labels and outputs < len(state["present"])
            else {}
        )
        return {"coefficients": table, **against}
