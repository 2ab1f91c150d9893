"""The options that several commands share."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Annotated, Literal, TypedDict

from cyclopts import Parameter
lazy import polars as pl

import foldwise as fw
lazy from foldwise.data.frames import find_column
lazy from foldwise.data.reading import HowRead, Options, read_and_describe
lazy from foldwise.data.request import text_columns
lazy from foldwise.folds.supplied import FoldsLike
lazy from foldwise.inspection.checking import Asked
lazy from foldwise.metrics.arguments import complete
lazy from foldwise.study.resampling import default_folds

type Names = Annotated[list[str] | None, Parameter(consume_multiple=True)]
type File = Annotated[str, Parameter(allow_leading_hyphen=True)]
type Rule = Literal["best", "one_se", "tolerance", "cheapest"]
type SearchName = Literal["grid", "random", "bayes", "race"]
type Trust = Annotated[
    list[str] | None,
    Parameter(help="The full name of a class in a saved model that you vouch for."),
]
# The running command's arguments, for a report to give.
TYPED: ContextVar[Sequence[str]] = ContextVar("typed", default=())
# The library's defaults for schemes that draw rows.
_DRAWS = 25
_HELD_OUT = 0.25


def names(given: list[str] | None, whole: Collection[str] = ()) -> list[str]:
    """Names given one by one or with commas between. One in `whole` keeps its own commas."""
    parts = (
        part.strip()
        for item in given or []
        for part in ([item] if item in whole else item.split(","))
    )
    return [part for part in parts if part]


def _missing_values(given: list[str]) -> list[str] | dict[str, list[str]]:
    """`-999,n.d.` is for the table, and `age=-999,0` for a column."""
    by_column: dict[str, list[str]] = {}
    for item in given:
        column, _, values = item.rpartition("=")
        by_column.setdefault(column.strip(), []).extend(names([values]))
    if "" not in by_column:
        return by_column
    if len(by_column) > 1:
        raise fw.FoldwiseError(
            "--missing is for the whole table or for columns, not both. Give it as "
            "COLUMN=VALUES once for each column."
        )
    return by_column[""]


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True)
class Reading:
    """How to read a file that is ambiguous.

    Args:
        sheet: A workbook's sheet, by name or by number from 1.
        separator: The character between fields, or the word tab or space.
        decimal: The decimal mark.
        day_first: Read 01/02/2024 as the first of February.
        skip_line: A line to leave out, such as one of units or totals, counted from 1.
        encoding: That of a text file which is not Unicode or Windows-1252, such as cp1251.
        header: Whether a line names the columns. With none, they are x0, x1 and so on.
        missing: The values that mean blank, with commas between: -999,n.d. for the table, or
            age=-999,0 once for each column. With "", only an empty cell is blank.
    """

    sheet: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    day_first: Annotated[bool | None, Parameter(negative="--month-first")] = None
    skip_line: list[int] | None = None
    encoding: str | None = None
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    missing: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None

    def options(self) -> Options:
        return Options(
            sheet=self.sheet,
            separator=self.separator,
            decimal=self.decimal,
            day_first=self.day_first,
            skip_lines=self.skip_line or (),
            encoding=self.encoding,
            header=self.header,
            missing=None if self.missing is None else _missing_values(self.missing),
        )

    def read(self, file: str, roles: Roles, lenient: bool = False) -> tuple[pl.DataFrame, HowRead]:
        """A table to learn from, and how it was read."""
        options = replace(
            self.options(), as_text=roles.as_text(), target=roles.target, lenient=lenient
        )
        return read_and_describe(file, options)

    def new_rows(self, file: str, models: Iterable[fw.FittedModel]) -> pl.DataFrame:
        """Rows for saved models, each column read as the first model that knows it learned to."""
        known = [model.schema.learned() for model in models]
        options = replace(
            self.options(),
            learned=lambda name: next(filter(None, (learned(name) for learned in known)), None),
        )
        return read_and_describe(file, options)[0]


@Parameter(name="*", group="Columns")
@dataclass(frozen=True)
class Roles:
    """What the columns are for.

    Args:
        target: The column to predict.
        features: The predictors, with commas between. By default, every column with no other role.
        drop: Columns to leave out, with commas between.
        categorical: Columns that are categories, though they look like numbers.
        text: Columns of free text, if they are not taken for that unasked.
        positive: Which of two classes is the event.
        task: Needed only if the target is a few whole numbers.
        groups: A column of groups, which no split will part.
        time: A column of times. Models then learn from the past and meet the future.
        weights: A column of row weights.
    """

    target: str | None = None
    features: Names = None
    drop: Names = None
    categorical: Names = None
    text: Names = None
    positive: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    task: Literal["classification", "regression"] | None = None
    groups: str | None = None
    time: str | None = None
    weights: str | None = None

    def as_text(self) -> Callable[[str], bool]:
        """Which columns need no parsing. A comma may part two names, or be within one."""
        roles = {role: getattr(self, role) for role in ("target", "groups", "time", "weights")}
        wanted, dropped, *declared = (
            [*names(given), *(given or [])]
            for given in (self.features, self.drop, self.categorical, self.text)
        )
        return text_columns(roles, wanted, dropped, *declared)

    def asked(self, frame: pl.DataFrame) -> Asked:
        roles = {role: getattr(self, role) for role in ("target", "groups", "time", "weights")}
        return Asked(
            named={role: name for role, name in roles.items() if name},
            features=names(self.features, frame.columns),
            drop=names(self.drop, frame.columns),
            categorical=names(self.categorical, frame.columns),
            text=names(self.text, frame.columns),
            positive=self.positive,
            task=self.task,
        )

    def dataset(
        self, file: str, reading: Reading, fold_column: str | None
    ) -> tuple[pl.DataFrame, fw.Dataset]:
        """The file's frame, and the `Dataset` of it."""
        self._required_target()
        frame = reading.read(file, self)[0]
        asked = self.asked(frame)
        if fold_column:
            asked = replace(asked, drop=[*asked.drop, fold_column])
        return frame, asked.dataset(frame)

    def predictors(self, file: str, reading: Reading) -> pl.DataFrame:
        """The chosen columns of a file that has no target."""
        if self.weights or self.groups or self.time:
            raise fw.FoldwiseError(
                "--weights, --groups and --time need a --target. Name one, or --drop those columns."
            )
        frame = reading.read(file, self)[0]
        wanted, dropped = (
            [find_column(name, frame.columns) for name in names(given, frame.columns)]
            for given in (self.features, self.drop)
        )
        return frame[[name for name in wanted or frame.columns if name not in dropped]]

    def _required_target(self) -> str:
        if self.target is None:
            raise fw.FoldwiseError("Name the column to predict with --target.")
        return self.target


class FitOptions(TypedDict):
    """What every call that fits models takes."""

    metric: list[str] | None
    seed: int
    progress: bool | None


@Parameter(name="*", group="Fitting")
@dataclass(frozen=True)
class Fitting:
    """How models are fitted and scored.

    Args:
        steps: Preparation, such as pca or upsample, with commas between.
        metric: Metrics, with commas between. The first picks the winner.
        seed: Fixes the splits and every fit.
        workers: How many cores to use. By default, all.
        progress: Show progress: a bar on a terminal, and elsewhere a line now and then.
    """

    steps: Names = None
    metric: Names = None
    seed: int = 0
    workers: int | None = None
    progress: Annotated[bool | None, Parameter(negative="--no-progress")] = None

    def options(self) -> FitOptions:
        return FitOptions(metric=names(self.metric) or None, seed=self.seed, progress=self.progress)


@Parameter(name="*", group="Resampling")
@dataclass(frozen=True)
class Splitting:
    """How the training rows are split.

    Args:
        scheme: By default vfold, or rolling if there is a --time.
        folds: How many folds, or how many draws of a bootstrap or monte_carlo scheme.
        repeats: How many times to repeat vfold.
        in_order: Make the folds blocks in the table's order, with no shuffling.
        held_out: The share of rows that a monte_carlo or validation split scores.
        window: How many periods a rolling split learns from. By default, all the earlier ones.
        gap: What a rolling split leaves out before each period: rows, or a duration such as 7d.
        fold_column: A column that gives each row's fold.
    """

    scheme: (
        Literal[
            "vfold",
            "bootstrap",
            "632",
            "632+",
            "optimism",
            "monte_carlo",
            "validation",
            "leave_one_out",
            "rolling",
            "out_of_bag",
        ]
        | None
    ) = None
    folds: int | None = None
    repeats: int = 1
    in_order: bool = False
    held_out: float | None = None
    window: int | None = None
    gap: str = "0"
    fold_column: str | None = None

    def chosen(self, data: fw.Dataset, frame: pl.DataFrame) -> FoldsLike | None:
        """What to pass as `folds`."""
        if self.fold_column:
            self._allow("--fold-column")
            column = frame[find_column(self.fold_column, frame.columns)].gather(data.positions)
            return fw.folds.given(complete(column, "fold").rank("dense").to_numpy())
        if self == Splitting(folds=self.folds):
            return self.folds
        scheme = self.scheme or ("vfold" if data.sample.time is None else "rolling")
        v = self.folds or default_folds(data.sample)
        times = _DRAWS if self.folds is None else self.folds
        share = _HELD_OUT if self.held_out is None else self.held_out
        match scheme:
            case "vfold":
                self._allow(scheme, "folds", "repeats", "in_order")
                return fw.folds.vfold(v, self.repeats, shuffle=not self.in_order)
            case "rolling":
                self._allow(scheme, "folds", "window", "gap")
                gap = int(self.gap) if self.gap.isdecimal() else self.gap
                return fw.folds.rolling(v, self.window, gap)
            case "monte_carlo":
                self._allow(scheme, "folds", "held_out")
                return fw.folds.monte_carlo(times, share)
            case "validation":
                self._allow(scheme, "held_out")
                return fw.folds.validation(share)
            case "leave_one_out":
                self._allow(scheme)
                return fw.folds.leave_one_out()
            case "out_of_bag":
                self._allow(scheme)
                return fw.folds.out_of_bag()
        self._allow(scheme, "folds")
        return fw.folds.bootstrap(times, "out_of_bag" if scheme == "bootstrap" else scheme)

    def _allow(self, scheme: str, *used: str) -> None:
        for name in ("folds", "repeats", "in_order", "held_out", "window", "gap"):
            if name not in used and getattr(self, name) != getattr(Splitting, name):
                option = name.replace("_", "-")
                raise fw.FoldwiseError(f"--{option} does not go with {scheme}. Leave it out.")


def saved_model(path: str, trust: list[str] | None) -> fw.FittedModel:
    loaded = fw.load(path, trusted=names(trust))
    if not isinstance(loaded, fw.FittedModel):
        raise fw.FoldwiseError(f'"{path}" is a study, not a model. Save a model with --save.')
    return loaded
