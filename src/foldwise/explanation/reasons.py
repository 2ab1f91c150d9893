"""`Explanation`: what each column adds to each row's prediction."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import polars as pl
lazy from matplotlib.axes import Axes

from foldwise.arrays import Array
from foldwise.data.frames import Frame, to_user
from foldwise.data.schema import Schema
from foldwise.data.table import Table
from foldwise.display.document import Block, Grid, Result, Values, number
from foldwise.errors import FoldwiseError, whole_number
from foldwise.explanation.exact import exact_values
from foldwise.explanation.shapley import Game, shapley_values
from foldwise.explanation.subject import Subject, output_names, shown, signed, stacked
lazy from foldwise.display.plots import explanations

type ScaleName = Literal["prediction", "raw"]
_MOST_COLUMNS, _MOST_ROWS, _REASONS_SHOWN = 12, 5, 3


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Result):
    """For each row, `base` plus the row's `contributions` is `predicted`.

    Attributes:
        contributions: Shapley values, as rows by the model's `features`.
        errors: Their standard errors. They are 0 unless `method` is `"sampled"`.
        predicted: For each row: the number, or the probability of the class that is explained.
        method: `"exact"`, `"rescaled"` from exact values of the raw score, or `"sampled"`.
    """

    schema: Schema
    x: Table
    contributions: Array
    errors: Array
    predicted: Array
    bases: Array
    outputs: Array  # for each row, which of the model's is explained
    method: Literal["exact", "rescaled", "sampled"]
    against: str  # the background, in words
    scale: ScaleName = "prediction"
    class_by_row: bool = False
    first_row: int = 0

    @property
    def base(self) -> float | Array:
        """The background's mean prediction. If each row has its own class, one for each row."""
        return self.bases if self.class_by_row else float(self.bases[0])

    def counted_from(self, first_row: int) -> Self:
        """The same, with the rows numbered as in a file."""
        return replace(self, first_row=first_row)

    def table(self) -> Frame:
        """`row`, `feature`, `value` and `contribution`, each row's greatest first.

        Sampled values have an `error`, and with more than two classes `class` is the one explained.
        """
        return to_user(self.columns(), self.schema.pandas)

    def columns(self) -> pl.DataFrame:
        order = self._order()
        row, column = np.repeat(np.arange(len(order)), order.shape[1]), order.ravel()
        values = stacked(list(self.x.values.T), self.x.columns)
        columns = {
            "row": pl.Series(row + self.first_row),
            "feature": pl.Series(self.x.names).gather(column),
            "value": values.gather(column * len(order) + row),
            "contribution": pl.Series(self.contributions[row, column]),
        }
        if self.method == "sampled":
            columns["error"] = pl.Series(self.errors[row, column])
        if len(labels := self.schema.target.labels) > 2:
            columns["class"] = pl.Series(list(labels)).gather(self.outputs[row])
        return pl.DataFrame(columns)

    def main_reasons(self, count: int) -> pl.DataFrame:
        """For each row, the greatest contributions: `reason_1`, `contribution_1` and so on."""
        rows, columns = np.arange(len(self.x)), {}
        for place, column in enumerate(self._order()[:, :count].T, 1):
            amounts = self.contributions[rows, column]
            # A column that adds nothing is no reason.
            idle = pl.Series(abs(amounts) <= 1e-12 * abs(self.predicted))
            columns[f"reason_{place}"] = pl.Series(self._facts(rows, column)).set(idle, None)
            columns[f"contribution_{place}"] = pl.Series(amounts).set(idle, None)
        return pl.DataFrame(columns)

    def plot(
        self, row: int | None = None, *, top: int = _MOST_COLUMNS, ax: Axes | None = None
    ) -> Axes:
        """One row's way from the base to its prediction, or a dot for each of many rows.

        Args:
            row: The row's place, from 0. By default, all rows.
            top: How many columns to show.
            ax: The matplotlib axes to draw on.
        """
        whole_number("top", top, 1, 1000)
        if row is None and len(self.x) > 1:
            chosen = self._by_size()[:top]
            return explanations.swarm(
                names=[self.x.names[j] for j in chosen],
                contributions=self.contributions[:, chosen],
                values=np.where(self.x.categorical, np.nan, self.x.values)[:, chosen],
                label=f"contribution to {self._meaning(None)}",
                ax=ax,
            )
        row = whole_number("row", row or 0, 0, len(self.x) - 1)
        facts, amounts = self._steps(row, top)
        return explanations.waterfall(facts, amounts, self.bases[row], self._meaning(row), ax)

    def blocks(self) -> list[Block]:
        body = self._one_row() if len(self.x) == 1 else self._many_rows()
        return [*body, self._how()]

    def _one_row(self) -> list[Block]:
        facts, amounts = self._steps(0, _MOST_COLUMNS)
        return [
            f"For this row {self._meaning(0)} is {number(self.predicted[0])}, against "
            f"{number(self.bases[0])} for {self.against}. The difference comes from:",
            Grid({"reason": facts, "contribution": amounts.tolist()}, one_scale=True),
        ]

    def _many_rows(self) -> list[Block]:
        chosen, first = self._by_size()[:_MOST_COLUMNS], np.arange(min(len(self.x), _MOST_ROWS))
        own = self.contributions[:, chosen]
        sizes: dict[str, Values] = {
            "feature": [self.x.names[j] for j in chosen],
            "mean size": abs(own).mean(0).tolist(),
            "lowest": own.min(0).tolist(),
            "highest": own.max(0).tolist(),
        }
        rows: dict[str, Values] = {
            "row": (first + self.first_row).tolist(),
            "predicted": self.predicted[first].tolist(),
        }
        for place, column in enumerate(self._order()[first, :_REASONS_SHOWN].T, 1):
            pairs = zip(self._facts(first, column), self.contributions[first, column], strict=True)
            rows[f"reason {place}"] = [f"{fact} ({signed(float(size))})" for fact, size in pairs]
        base = "" if self.class_by_row else f", {number(self.bases[0])}"
        return [
            f"What the columns add to {self._meaning(None)} in {len(self.x):,} rows, from the "
            f"mean for {self.against}{base}:",
            Grid(sizes, one_scale=True),
            "The main reasons for the first rows; table() has every row and column:",
            Grid(rows),
        ]

    def _how(self) -> str:
        if self.method == "sampled":
            return (
                "These are sampled Shapley values. They add up exactly, and each has a standard "
                f"error of at most {number(self.errors.max(), 2)}."
            )
        if self.method == "rescaled":
            return "These are the raw score's exact Shapley values, rescaled to the prediction."
        return "These are exact Shapley values."

    def _meaning(self, row: int | None) -> str:
        if row is None and self.class_by_row:
            name = "the probability of the predicted class"
        else:
            name = output_names(self.schema.target)[self.outputs[row or 0]]
        return f"the raw score behind {name}" if self.scale == "raw" else name

    def _order(self) -> Array:
        return np.argsort(-abs(self.contributions), axis=1, kind="stable")

    def _by_size(self) -> Array:
        return np.argsort(-abs(self.contributions).mean(0), kind="stable")

    def _facts(self, rows: Array, columns: Array) -> list[str]:
        """Such as `age = 42`, for each pair of a row and a column."""
        facts, values = np.empty(len(rows), object), self.x.values[rows, columns]
        for j in np.unique(columns).tolist():
            column, own = self.x.columns[j], columns == j
            facts[own] = [f"{column.name} = {text}" for text in shown(values[own], column)]
        return facts.tolist()

    def _steps(self, row: int, most: int) -> tuple[list[str], Array]:
        """A row's greatest contributions, and then the sum of the rest."""
        order = np.argsort(-abs(self.contributions[row]), kind="stable")
        chosen, rest = np.split(order, [most + (len(order) == most + 1)])
        facts, own = self._facts(np.full(len(chosen), row), chosen), self.contributions[row]
        if not len(rest):
            return facts, own[chosen]
        return [*facts, f"{len(rest):,} other columns"], np.append(own[chosen], own[rest].sum())


def explain_game(
    subject: Subject, schema: Schema, game: Game, scale: ScaleName, orders: int, against: str
) -> Explanation:
    """By the quickest way that the model allows."""
    method: Literal["exact", "rescaled", "sampled"]
    if exact := exact_values(subject, game, raw=scale == "raw"):
        values, errors, bases, predicted = exact.values, None, exact.base, exact.predicted
        method = "rescaled" if exact.rescaled else "exact"
    elif scale == "raw":
        raise FoldwiseError(
            "Only one linear model, tree, forest or boosting, after steps that keep the columns "
            'apart, has a raw score to explain. Leave out scale="raw".'
        )
    else:
        values, errors = shapley_values(subject.respond, game, orders, subject.run.seed)
        bases = (game.shares @ subject.respond(game.background))[game.outputs]
        predicted = subject.respond(game.rows)[np.arange(len(game.rows)), game.outputs]
        method = "exact" if errors is None else "sampled"
    return Explanation(
        schema=schema,
        x=Table(game.rows, subject.columns),
        contributions=values,
        errors=np.zeros(values.shape) if errors is None else errors,
        predicted=predicted,
        bases=bases,
        outputs=game.outputs,
        method=method,
        against=against,
        scale=scale,
    )
