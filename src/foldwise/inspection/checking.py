"""What a table holds, how each column will be used, and all that is wrong with it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.data import roles, wording
from foldwise.data.dataset import Dataset
from foldwise.data.frames import find_column
from foldwise.data.reading import HowRead, part_of
from foldwise.data.sample import Label
from foldwise.data.source import open_source
from foldwise.data.table import Column
from foldwise.data.target import Task
from foldwise.display.document import Block, Bullets, Columns, Grid, Heading, Result
from foldwise.errors import FoldwiseError, listing
from foldwise.steps.dates import varying_parts
from foldwise.study import findings
from foldwise.study.preparation import SKEWED, skew_for_log

_ROLES = {
    "target": "is predicted",
    "groups": "keeps each group's rows in one fold",
    "time": "orders the folds",
    "weights": "weighs the rows",
}


@dataclass(frozen=True)
class Asked:
    """The arguments of `Dataset`, by column name. `named` has the target and the other roles."""

    named: dict[str, str]
    features: list[str]
    drop: list[str]
    categorical: list[str]
    text: list[str]
    positive: Label | None = None
    task: Task | None = None

    def matched(self, names: list[str]) -> Self:
        """With each name as the table spells it."""

        def found(given: list[str]) -> list[str]:
            return [find_column(name, names) for name in given]

        return replace(
            self,
            named={role: find_column(name, names) for role, name in self.named.items()},
            features=found(self.features),
            drop=found(self.drop),
            categorical=found(self.categorical),
            text=found(self.text),
        )

    def without(self, refused: list[str]) -> Self:
        return replace(
            self,
            named={role: name for role, name in self.named.items() if name not in refused},
            drop=[*self.drop, *refused],
            text=[name for name in self.text if name not in refused],
        )

    def predictors(self, names: list[str]) -> list[str]:
        others = {*self.named.values(), *self.drop}
        return [name for name in self.features or names if name not in others]

    def dataset(self, frame: pl.DataFrame) -> Dataset:
        return Dataset(
            frame,
            self.named["target"],
            features=self.features,
            drop=self.drop,
            categorical=self.categorical,
            text=self.text,
            positive=self.positive,
            task=self.task,
            groups=self.named.get("groups"),
            time=self.named.get("time"),
            weights=self.named.get("weights"),
        )


class Use(NamedTuple):
    """What becomes of a column."""

    role: str
    use: str
    kind: str | None = None  # if it is not that of the cells


@dataclass(frozen=True, repr=False, eq=False)
class Check(Result):
    """A description of a table. `data` is what is left of it without the columns in `problems`."""

    frame: pl.DataFrame
    how: HowRead
    uses: dict[str, Use]
    problems: list[str]
    data: Dataset | None
    has_target: bool

    @classmethod
    def of(cls, frame: pl.DataFrame, how: HowRead, asked: Asked) -> Self:
        """Try each column alone, so that one refusal does not hide the next."""
        asked = asked.matched(frame.columns)
        refused = dict(how.typed.refusals) if how.typed else {}
        for name in (*asked.predictors(frame.columns), *asked.named.values()):
            if name not in refused and (refusal := _refusal(frame, name, asked)):
                refused[name] = refusal
        problems = [refused[name] for name in frame.columns if name in refused]
        rest = asked.without(list(refused))
        names = rest.predictors(frame.columns)
        data = None
        if "target" in rest.named and (names or not refused):
            try:
                data = rest.dataset(frame).with_raw_columns()
            except FoldwiseError as error:
                problems.append(str(error))
        uses = _predictor_uses(_coded(frame, names, rest)) if names else {}
        uses |= _role_uses(rest, data)
        uses |= dict.fromkeys(refused, Use("refused", "refused, for the reason below"))
        return cls(frame, how, uses, problems, data, has_target="target" in asked.named)

    @cached_property
    def columns(self) -> Columns:
        frame = self.frame
        uses = [
            self.uses.get(name, Use("left out", "left out, as asked")) for name in frame.columns
        ]
        return {
            "column": frame.columns,
            "role": [own.role for own in uses],
            "type": [own.kind or _kind(cells) for own, cells in zip(uses, frame, strict=True)],
            "blank": [cells.null_count() for cells in frame],
            "distinct": [cells.drop_nulls().n_unique() for cells in frame],
            "examples": [_examples(cells) for cells in frame],
            "use": [own.use for own in uses],
        }

    @cached_property
    def findings(self) -> list[str]:
        if (data := self.data) is None:
            return []
        found = [*findings.giveaways(data), *findings.duplicates(data, None)]
        counts = np.bincount(data.sample.y) if data.classes else np.empty(0)
        if rare := [label for label, n in zip(data.classes, counts, strict=False) if n < 10]:
            found.append(f"The class {listing(rare)} has under 10 rows, too few for 10 folds.")
        if data.task is None:
            found.append("The target could be classes or amounts. Say which with --task.")
        return found

    def blocks(self) -> list[Block]:
        size = f"It has {self.frame.height:,} rows and {self.frame.width:,} columns."
        facts = dict(self.columns)
        uses = zip(self.frame.columns, facts.pop("use"), strict=True)
        blocks: list[Block] = [
            f"Read as {self.how}. {size}",
            Grid(facts),
            Heading("How the default run uses each column"),
            Bullets([f"{name}: {use}" for name, use in uses]),
        ]
        if self.problems:
            blocks += [Heading("Problems"), Bullets(self.problems)]
        if self.data is None:
            return blocks + ["Name the --target to see the findings too."] * (not self.has_target)
        notes = [note for note in self.data.notes if not roles.is_routine(note)]
        found = Bullets(self.findings) if self.findings else "None."
        return [*blocks, f"{self.data.summary()}.", Bullets(notes), Heading("Findings"), found]


def _coded(frame: pl.DataFrame, names: list[str], asked: Asked) -> roles.Predictors:
    """These predictors, as a `Dataset` would code them."""
    declared = {*asked.categorical, *asked.text}
    source = open_source(part_of(frame, names), declared.__contains__)
    return roles.code_predictors(
        source.frame,
        names,
        set(asked.categorical),
        keep_all=bool(asked.features),
        missing_given=source.missing_given,
        remembered=source.remembered,
        text=asked.text,
    )


def _refusal(frame: pl.DataFrame, name: str, asked: Asked) -> str | None:
    """What is wrong with a predictor, or with the groups, time or weights, taken alone."""
    role = {column: role for role, column in asked.named.items()}.get(name)
    try:
        if role is None:
            _coded(frame, [name], asked)
        elif role != "target":
            target = asked.named.get("target")
            labelled = frame[target].is_not_null().to_numpy() if target else True
            roles.role_values(role, frame[name], np.ones(frame.height, bool) & labelled)
    except FoldwiseError as error:
        return str(error)
    return None


def _predictor_uses(predictors: roles.Predictors) -> dict[str, Use]:
    x = predictors.table
    uses = {column.name: _use_of(column, x.column(j)) for j, column in enumerate(x.columns)}
    uses |= {
        name: Use("left out", f"left out ({why})") for name, why in predictors.excluded.items()
    }
    words = Use("predictor", "free text, by its words and their pairs and pieces", "text")
    return uses | dict.fromkeys(predictors.text, words)


def _use_of(column: Column, values: Array) -> Use:
    levels = len(column.levels)
    if column.kind == "date":
        use = f"a date, by its {_calendar(column, values)}"
    elif levels > wording.MOST_LEVELS:
        use = f"a label with {levels:,} levels, by each one's mean, count and spelling"
    else:
        use = f"a category with {levels} level{'s' * (levels > 1)}" if levels else "a number"
    return Use("predictor", use, column.kind)


def _calendar(column: Column, days: Array) -> str:
    return ", ".join(["trend", *varying_parts(days, column)])


def _role_uses(asked: Asked, data: Dataset | None) -> dict[str, Use]:
    uses = {name: Use(role, _ROLES[role]) for role, name in asked.named.items()}
    if data is None:
        return uses
    if skew_for_log(data.sample) > SKEWED:
        uses[data.target] = Use("target", "is predicted; being skewed, by its logarithm too")
    if data.schema.time in data.features:
        j = data.features.index(name := str(data.schema.time))
        column = data.schema.features[j]
        parts = _calendar(column, data.sample.x.column(j)) if column.kind == "date" else "trend"
        uses[name] = Use("time", f"{_ROLES['time']}, and predicts by its {parts}")
    return uses


def _kind(column: pl.Series) -> str:
    return (
        "number" if column.dtype.is_numeric() else "date" if column.dtype.is_temporal() else "text"
    )


def _examples(column: pl.Series) -> str:
    text = ", ".join(map(str, column.drop_nulls().head(200).unique(maintain_order=True).head(3)))
    return text if len(text) <= 36 else f"{text[:35]}…"
