"""What the linear models have in common: their state, prediction and coefficients."""

import copy
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NotRequired, Self, TypedDict

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.components import Choice, Run, Spec
from foldwise.data.sample import Label, Sample
from foldwise.data.table import Table
from foldwise.metrics.sums import ratio
from foldwise.models.family import Details, Family, Outputs
from foldwise.models.linear.algebra import Design
from foldwise.models.score import Score
from foldwise.models.shares import class_shares
from foldwise.steps.encoding import encode
from foldwise.steps.step import Step


class LinearState(TypedDict):
    coefficients: Array  # terms by outputs, in the columns' own units; the intercept is first
    factors: Array  # 1 over each term's standard deviation
    terms: list[str]
    classes: int
    present: Array | None
    errors: NotRequired[Array | None]


def linear_state(
    sample: Sample,
    design: Design,
    coefficients: Array,
    present: Array | None = None,
    errors: Array | None = None,
) -> LinearState:
    """`coefficients` is terms by outputs, for `design.z`.

    With one output fewer than classes, the first class scores 0.
    """
    return {
        "coefficients": design.in_units(coefficients),
        "factors": design.factors,
        "terms": sample.x.names,
        "classes": sample.classes,
        "present": present,
        "errors": errors,
    }


def classes_present(state: LinearState) -> list[int]:
    """The classes that the training rows had; none for a numeric target."""
    return [] if state["present"] is None else state["present"].tolist()


class LinearFamily[L: LinearState](Family[L]):
    """A model whose scores are an intercept plus a weighted sum of its terms."""

    readable = True
    brief_below = 150_000
    answers_blanks = True
    measures: tuple[str, ...] = ("standardised", "coefficient")

    def preparation(self, settings: Settings) -> tuple[Choice[Step], ...]:
        return (encode.choose(drop_first=True),)

    def work(self, rows: int, columns: int) -> float:
        return rows * columns * (1 + min(rows, columns) / 30)

    def terms(self, state: L, x: Table) -> Array:
        return x.values

    def sources(self, state: L, columns: int) -> Array:
        """For each term, the column that it is made from."""
        return np.arange(columns)

    def score(self, state: L, x: Table) -> Score:
        return Score(
            inputs=self.terms(state, x),
            sources=self.sources(state, len(x.columns)),
            start=state["coefficients"][0],
            slopes=state["coefficients"][1:],
            present=state["present"] if state["classes"] else None,
        )

    def importance(self, state: LinearState, measure: str, columns: int) -> Array:
        """With too few rows for |t|, the size of the standardised coefficient stands in."""
        slopes = state["coefficients"][1:]
        if measure == "t" and (errors := state.get("errors")) is not None:
            return np.nan_to_num(ratio(np.abs(slopes), errors[1:])).max(1)
        every_class = 1 < slopes.shape[1] == len(classes_present(state))
        sizes = slopes.max(1) - slopes.min(1) if every_class else np.abs(slopes).max(1)
        return sizes if measure == "coefficient" else np.nan_to_num(ratio(sizes, state["factors"]))

    def predict(self, states: Sequence[L], x: Table, run: Run) -> Outputs:
        first, coefficients = states[0], np.hstack([state["coefficients"] for state in states])
        scores = coefficients[1:].T @ self.terms(first, x).T + coefficients[0, :, None]
        scores = scores.reshape(len(states), -1, len(x)).transpose(0, 2, 1)
        return Outputs(class_shares(scores, first) if first["classes"] else scores)

    def details(self, state: L, labels: Sequence[Label]) -> Details:
        return _coefficient_tables(state, labels)


def _coefficient_tables(state: LinearState, labels: Sequence[Label]) -> Details:
    terms, present = ["(intercept)", *state["terms"]], classes_present(state)
    outputs = state["coefficients"].shape[1]
    coefficients = state["coefficients"].T.ravel()
    table: dict[str, Sequence[object]] = {}
    if outputs > 1:
        table["class"] = [labels[k] for k in present[-outputs:] for _ in terms]
    table["term"] = terms * outputs
    table["coefficient"] = coefficients.tolist()
    if (errors := state.get("errors")) is not None:
        errors = errors.T.ravel()
        ratios = np.full(len(errors), np.nan)
        np.divide(coefficients, errors, out=ratios, where=errors > 0)
        table["se"] = errors.tolist()
        table["z" if labels else "t"] = ratios.tolist()
    if outputs < len(present):
        return {"coefficients": table, "log_odds_against": labels[present[0]]}
    return {"coefficients": table}


class Unpenalised[L: LinearState](LinearFamily[L]):
    """A linear model with nothing to tune. Subsets of its columns share their cross-products."""

    if TYPE_CHECKING:

        def __call__(self) -> Spec[Self]: ...

    def solve(self, sample: Sample, design: Design, run: Run) -> L:
        raise NotImplementedError

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[L]:
        return [self.solve(sample, Design.of(sample.x, sample.row_weights), run)] * len(settings)

    def on_subsets(self, sample: Sample, settings: Settings, run: Run) -> Callable[[Array], L]:
        design, names = Design.of(sample.x, sample.row_weights).with_products(), sample.x.names

        def fit(columns: Array) -> L:
            state = self.solve(sample, design.select(columns), run)
            state["terms"] = [names[j] for j in columns.tolist()]
            return state

        return fit

    def widened(self, state: L, columns: Array, width: int) -> L:
        """A fit on these columns, as one that predicts from all of them."""
        own = state["coefficients"]
        coefficients = np.zeros((width + 1, own.shape[1]))
        coefficients[0], coefficients[columns + 1] = own[0], own[1:]
        wide = copy.copy(state)
        wide["coefficients"] = coefficients
        return wide
