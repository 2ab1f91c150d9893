"""The options that say how to read a table and what its columns are for."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

from cyclopts import Parameter

import foldwise as fw

Names: TypeAlias = Annotated[list[str] | None, Parameter(consume_multiple=True)]


def names(given: list[str] | None, whole: Any = ()) -> list[str]:
    """Names given one by one or with commas between. One in `whole` keeps its own commas."""
    parts = (
        part.strip()
        for item in given or []
        for part in ([item] if item in whole else item.split(","))
    )
    return [part for part in parts if part]


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True)
class Reading:
    """How to read a file that is ambiguous.

    Args:
        sheet: A workbook's sheet, by name or by number from 1.
        separator: The character between fields, or the word tab.
        decimal: The decimal mark.
        day_first: Read 01/02/2024 as the first of February.
        skip_line: A line to leave out, such as one of units or totals, counted from 1.
    """

    sheet: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    day_first: Annotated[bool | None, Parameter(negative="--month-first")] = None
    skip_line: list[int] | None = None

    def read(self, file: str, as_text: Any) -> Any:
        return fw.read(
            file,
            sheet=self.sheet,
            separator=self.separator,
            decimal=self.decimal,
            day_first=self.day_first,
            skip_lines=self.skip_line or (),
            as_text=as_text,
        )


@Parameter(name="*", group="Columns")
@dataclass(frozen=True)
class Roles:
    """What the columns are for.

    Args:
        target: The column to predict.
        features: The predictors, with commas between. By default, every column with no other role.
        drop: Columns to leave out, with commas between.
        categorical: Columns that are categories, though they look like numbers.
        positive: Which of two classes is the event.
        task: Needed only if the target is a few whole numbers.
        groups: A column of groups, which no split will part.
        time: A column of times. Models then learn from the past and meet the future.
        weights: A column of row weights.
    """

    target: str
    features: Names = None
    drop: Names = None
    categorical: Names = None
    positive: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    task: Literal["classification", "regression"] | None = None
    groups: str | None = None
    time: str | None = None
    weights: str | None = None

    def dataset(self, file: str, reading: Reading) -> "fw.Dataset":
        from foldwise.data.dataset import text_columns

        given = {
            "target": self.target,
            "groups": self.groups,
            "time": self.time,
            "weights": self.weights,
        }
        lists = {"features": self.features, "drop": self.drop, "categorical": self.categorical}
        frame = reading.read(
            file, text_columns(given, *([*names(v), *(v or [])] for v in lists.values()))
        )
        columns: dict[str, Any] = {
            role: names(values, frame.columns) for role, values in lists.items()
        }
        return fw.Dataset(frame, positive=self.positive, task=self.task, **given, **columns)


def resampling(folds: int | None, repeats: int, data: "fw.Dataset") -> Any:
    from foldwise.study.resampling import default_folds

    return folds if repeats == 1 else fw.folds.vfold(folds or default_folds(data.sample), repeats)
