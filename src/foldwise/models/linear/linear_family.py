"""What the linear models have in common: their state, prediction and coefficients."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from foldwise.arrays import Array, Settings, State
from foldwise.components import Choice, Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.metrics.sums import ratio
from foldwise.models.family import Family, Outputs
from foldwise.models.linear.algebra import Design
from foldwise.models.shares import class_shares
from foldwise.steps.encoding import encode


def linear_state(
    sample: Sample, design: Design, coefficients: Array, present: Array | None = None, **more: Any
) -> State:
    """`coefficients` is terms by outputs, for `design.z`.

    With one output fewer than classes, the first class scores 0.
    """
    return {
        "coefficients": design.in_units(coefficients),
        "factors": design.factors,
        "terms": sample.x.names,
        "classes": sample.classes,
        "present": present,
        **more,
    }


class LinearFamily(Family):
    """A model whose scores are an intercept plus a weighted sum of its terms."""

    brief_below = 100_000
    variability = "low"
    answers_blanks = True
    measures: tuple[str, ...] = ("standardised", "coefficient")

    def preparation(self, settings: dict[str, Any]) -> tuple[Choice, ...]:
        return (encode.choose(drop_first=True),)

    def work(self, rows: int, columns: int) -> float:
        return rows * columns * (1 + min(rows, columns) / 30)

    def terms(self, state: State, x: Table) -> Array:
        return x.values

    def importance(self, state: State, measure: str, columns: int) -> Array:
        """With too few rows for |t|, the size of the standardised coefficient stands in."""
        slopes = state["coefficients"][1:]
        if measure == "t" and state.get("errors") is not None:
            return np.nan_to_num(ratio(np.abs(slopes), state["errors"][1:])).max(1)
        every_class = slopes.shape[1] > 1 and slopes.shape[1] == len(state["present"])
        sizes = slopes.max(1) - slopes.min(1) if every_class else np.abs(slopes).max(1)
        return sizes if measure == "coefficient" else np.nan_to_num(ratio(sizes, state["factors"]))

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


class Unpenalised(LinearFamily):
    """A linear model with nothing to tune. Subsets of its columns share their cross-products."""

    def solve(self, sample: Sample, design: Design, run: Run) -> State:
        raise NotImplementedError

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[State]:
        return [self.solve(sample, Design.of(sample.x, sample.row_weights), run)] * len(settings)

    def on_subsets(self, sample: Sample, settings: Settings, run: Run) -> Callable[[Array], State]:
        design, names = Design.of(sample.x, sample.row_weights).with_products(), sample.x.names

        def fit(columns: Array) -> State:
            state = self.solve(sample, design.select(columns), run)
            return state | {"terms": [names[j] for j in columns.tolist()]}

        return fit

    def widened(self, state: State, columns: Array, width: int) -> State:
        """A fit on these columns, as one that predicts from all of them."""
        own = state["coefficients"]
        coefficients = np.zeros((width + 1, own.shape[1]))
        coefficients[0], coefficients[columns + 1] = own[0], own[1:]
        return state | {"coefficients": coefficients}
