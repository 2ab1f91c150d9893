"""`Importance`: columns in order, as `fw.importance` returns them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.data.columns import decode
from foldwise.data.frames import to_user
from foldwise.data.schema import Schema
from foldwise.data.target import label_names
from foldwise.display.document import Block, Bullets, Grid, Result
from foldwise.errors import FoldwiseError, listing, unknown
from foldwise.inspection.sensitivity import Curve

_MOST_SHOWN, _MOST_NAMED, _MOST_CURVES = 30, 4, 9


def group_name(names: Sequence[str]) -> str:
    if len(names) <= _MOST_NAMED:
        return " + ".join(names)
    return f"{names[0]} + {len(names) - 1} more"


@dataclass(frozen=True, repr=False, eq=False)
class Importance(Result):
    """Index it by a column's name to get its importance, or its group's.

    Attributes:
        method: `"permutation"`, `"model"`, `"sensitivity"` or `"filter"`.
        meaning: What the numbers are, in words.
        members: The columns behind each value. Correlated ones may share a value.
    """

    method: str
    meaning: str
    schema: Schema
    members: Sequence[Sequence[str]]
    values: Array
    more: dict[str, Array] = field(default_factory=dict)  # further columns of the table
    notes: Sequence[str] = ()
    curves: Sequence[Curve] = ()
    scaled: bool = False

    def __getitem__(self, name: str) -> float:
        for names, value in zip(self.members, self._on_scale(self.values), strict=True):
            if name in names or name == group_name(names):
                return float(value)
        raise unknown("column", name, [one for names in self.members for one in names])

    @property
    def groups(self) -> dict[str, list[str]]:
        """The columns that were shuffled together, by the name that the table shows."""
        return {group_name(names): list(names) for names in self.members if len(names) > 1}

    def table(self) -> Any:
        """`feature` and `importance`, the greatest first; with `low` and `high` for permutation."""
        return to_user(self.columns(), self.schema.pandas)

    def columns(self) -> dict[str, list[Any]]:
        more = {k: self._on_scale(v) if k in ("low", "high") else v for k, v in self.more.items()}
        numbers = {"importance": self._on_scale(self.values), **more}
        features = [group_name(self.members[i]) for i in self._order]
        return {"feature": features, **{k: v[self._order].tolist() for k, v in numbers.items()}}

    def responses(self, feature: str) -> Any:
        """For a sensitivity analysis: the prediction at each value that a column was given."""
        return to_user(self._responses(feature), self.schema.pandas)

    def plot(
        self,
        kind: str = "ranked",
        *,
        top: int = _MOST_SHOWN,
        feature: str | None = None,
        ax: Any = None,
    ) -> Any:
        """The `top` columns `"ranked"`; or their sensitivity `"responses"`, or one `feature`'s."""
        from foldwise.display.plots import features

        columns = {name: values[:top] for name, values in self.columns().items()}
        if kind == "ranked":
            return features.ranked(
                columns, "importance, 0 to 100" if self.scaled else "importance", ax
            )
        if kind != "responses":
            raise unknown("plot", kind, ["ranked", "responses"])
        names = [feature] if feature else columns["feature"][: _MOST_CURVES if ax is None else 1]
        target = self.schema.target
        label = "probability" if target.labels else target.name
        return features.responses({name: self._responses(name) for name in names}, label, ax)

    def blocks(self) -> list[Block]:
        scale = " It is scaled to run from 0 to 100." * self.scaled
        shown = {name: values[:_MOST_SHOWN] for name, values in self.columns().items()}
        unnamed = [
            f"{name} is {listing(names)}."
            for name, names in self.groups.items()
            if len(names) > _MOST_NAMED and name in shown["feature"][:10]
        ]
        rest = len(self.values) - _MOST_SHOWN
        return [
            f"A column's importance is {self.meaning}.{scale}",
            Bullets([*self.notes, *unnamed]),
            Grid(shown, one_scale="share" not in shown),
            *[f"There are {rest:,} more; table() has them all."] * (rest > 0),
        ]

    @property
    def _order(self) -> Array:
        return np.argsort(-self.values, kind="stable")

    def _on_scale(self, values: Array) -> Array:
        if not self.scaled:
            return values
        low, high = np.nanmin(self.values), np.nanmax(self.values)
        return 100 * (values - low) / (high - low or 1)

    def _responses(self, feature: str) -> dict[str, list[Any]]:
        if not self.curves:
            raise FoldwiseError(
                'Only method="sensitivity" has responses. Use it, or plot "ranked".'
            )
        curves = {names[0]: curve for names, curve in zip(self.members, self.curves, strict=True)}
        if feature not in curves:
            raise unknown("column", feature, curves)
        column = next(column for column in self.schema.features if column.name == feature)
        values, responses = curves[feature]
        names = [f"p_{name}" for name in label_names(self.schema.target.labels)]
        outputs = zip(names or ("low", "predicted", "high"), responses.T.tolist(), strict=True)
        return {"value": decode(values, column).to_list(), **dict(outputs)}
