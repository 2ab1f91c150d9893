"""`fw.effects`: how the prediction moves with each column."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
lazy from matplotlib.axes import Axes

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.columns import decode
from foldwise.data.dataset import Dataset
from foldwise.data.frames import Frame, TableLike, find_column, to_user
from foldwise.data.roles import as_names
from foldwise.data.schema import Schema
from foldwise.data.table import Column, Table
from foldwise.data.target import label_names
from foldwise.display.document import Block, Bullets, Grid, Result, Values, number
from foldwise.engine.parallel.budget import run_alone
from foldwise.errors import FoldwiseError, listing, whole_number
from foldwise.explanation.local_effects import MOST_LEVELS, Curve, local_effects, with_followers
from foldwise.explanation.subject import Subject, output_names, shown, stacked
from foldwise.explanation.summary import is_free_text
from foldwise.fitted.explaining import given_rows
from foldwise.fitted.model import FittedModel
from foldwise.inference.intervals import LEVEL, critical
from foldwise.results.candidate import CandidateLike
from foldwise.study.study import Study
lazy from foldwise.display.plots import explanations
lazy from foldwise.display.plots.explanations import Effect

_MOST_SHOWN, _MOST_CURVES, MOST_LEVELS_DRAWN = 20, 9, 12
_LONGEST_LEVEL = 200
# How many rows are moved for each column. More are drawn, so that rare values have some too.
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS, _DRAWN_PER_MOVED = 400, 2000, 40_000, 10
# A sentence leaves out this share of the rows at each end, and any turn below this part of a curve.
_TAIL, _SLIGHT = 0.05, 0.2


@dataclass(frozen=True, repr=False, eq=False)
class Effects(Result):
    """Each column's accumulated local effect, the strongest first.

    An effect is how far the prediction lies from its mean because of the column's value.
    """

    model: str
    schema: Schema
    curves: dict[str, Curve]
    rows: int
    odds: dict[str, Values] | None = None
    followers: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def sentences(self) -> dict[str, str]:
        """For each column, its effect's direction and size."""
        return {name: self.sentence(name) for name in self.curves}

    def table(self, feature: str | None = None) -> Frame:
        """`feature`, `value`, `effect`, and the `share` of rows at or around the value.

        With more than two classes, each `class` has its own rows.

        Args:
            feature: One column alone, whose values then keep their type.
        """
        return to_user(self.columns(feature), self.schema.pandas)

    def columns(self, feature: str | None = None) -> pl.DataFrame:
        names = [find_column(feature, list(self.curves))] if feature else list(self.curves)
        curves = [self.curves[name] for name in names]
        if feature:
            values = decode(curves[0].values, self._column(names[0]))
        else:
            values = stacked([c.values for c in curves], [self._column(name) for name in names])
        points = pl.DataFrame(
            {"feature": [n for n in names for _ in self.curves[n].values], "value": values}
        )
        shares = pl.Series(np.concatenate([curve.shares for curve in curves]))
        labels = self.schema.target.labels
        return pl.concat(
            points.with_columns(
                **({"class": pl.lit(labels[k])} if len(labels) > 2 else {}),
                effect=pl.Series(own),
                share=shares,
            )
            for k, own in enumerate(np.vstack([curve.effects for curve in curves]).T)
        )

    def odds_ratios(self) -> Frame:
        """For a logistic model: each `term`'s `odds_ratio`, with its 95% `low` and `high`."""
        if self.odds is None:
            raise FoldwiseError(
                f'{self.model} has no odds ratios. Use table(), or the model "logistic".'
            )
        return to_user(self.odds, self.schema.pandas)

    def plot(
        self, feature: str | None = None, *, top: int = _MOST_CURVES, ax: Axes | None = None
    ) -> Axes | Array:
        """A panel for each of the `top` columns, or one `feature`'s curve on `ax`."""
        count = whole_number("top", top, 1, 60) if ax is None else 1
        names = [find_column(feature, list(self.curves))] if feature else list(self.curves)[:count]
        target = self.schema.target
        return explanations.effects(
            curves={name: self._drawn(name) for name in names},
            columns=[column.name for column in self.schema.features],
            lines=label_names(target.labels) if len(target.labels) > 2 else (),
            label=f"effect on {'probability' if target.labels else target.name}",
            ax=ax,
        )

    def blocks(self) -> list[Block]:
        outputs = output_names(self.schema.target)
        what = outputs[0] if len(outputs) == 1 else "each class's probability"
        names = list(self.curves)[:_MOST_SHOWN]
        blocks: list[Block] = [
            f"How {what} moves with each column, for {self.model} on {self.rows:,} rows. This "
            "describes the model, and need not be cause and effect.",
            Bullets([self.sentence(name) for name in names]),
        ]
        if rest := len(self.curves) - len(names):
            blocks.append(f"There are {rest:,} more; table() has them all.")
        if self.odds is not None:
            blocks += [
                "Odds ratios, for one more unit of a term or against a category's first level:",
                Grid(
                    {name: _for_reading(own[: 2 * _MOST_SHOWN]) for name, own in self.odds.items()}
                ),
            ]
        return blocks

    def _column(self, name: str) -> Column:
        return next(column for column in self.schema.features if column.name == name)

    def sentence(self, name: str, subject: str | None = "it") -> str:
        """One column's effect. With no `subject`, it says what is predicted."""
        curve, column = self.curves[name], self._column(name)
        output = int(curve.sizes.argmax())
        effects, present = curve.effects[:, output], ~np.isnan(curve.values)
        largest = max(other.sizes.max() for other in self.curves.values())
        if not curve.sizes[output] > 1e-9 * largest:
            return f'"{name}" makes no difference in these rows.'
        names = output_names(self.schema.target)
        subject = names[output] if len(names) > 1 or subject is None else subject
        texts, parts = shown(_rounded(curve.values, column), column, _LONGEST_LEVEL), []
        if np.ptp(effects[present]):
            words = _between_levels if column.kind == "category" else _along_numbers
            parts.append(words(texts, effects[present], curve.shares[present]))
        if not present.all():
            gap = effects[-1] - np.average(effects[present], weights=curve.shares[present])
            parts.append(f"is {_by(gap, 'higher', 'lower')} for a blank than for a value")
        beside = f" with {listing(others, 3)}" if (others := self.followers.get(name)) else ""
        return f'"{name}"{beside}: {subject} {", and ".join(parts)}.'

    def _drawn(self, name: str) -> Effect:
        curve, column = self.curves[name], self._column(name)
        if column.kind == "category":
            common = np.argsort(-curve.shares, kind="stable")[:MOST_LEVELS_DRAWN]
            order = common[np.argsort(curve.effects[common, curve.sizes.argmax()])]
            return Effect(
                shown(curve.values[order], column, _LONGEST_LEVEL),
                curve.effects[order],
                curve.sizes,
            )
        present = ~np.isnan(curve.values)
        blank = None if present.all() else curve.effects[-1]
        values = decode(curve.values[present], column).to_numpy()
        return Effect(values, curve.effects[present], curve.sizes, blank)


def effects(
    subject: Study | FittedModel,
    data: Dataset | TableLike | None = None,
    *,
    columns: Iterable[str] | None = None,
    candidate: CandidateLike | None = None,
    steps: int = 20,
    rows: int | None = None,
    followers: Mapping[str, Sequence[str]] | None = None,
) -> Effects:
    """How the prediction moves with each column, in a way that correlated ones do not distort.

    Args:
        subject: A study or a fitted model.
        data: The rows to judge on, which need no target. A study has its own.
        columns: The columns to follow. By default, all but free text.
        candidate: Which of a study's candidates. By default, the winner.
        steps: The most pieces in a number's curve.
        rows: How many rows are moved for each column. By default 400 to 2,000, by the columns.
        followers: For a column, its near copies, such as a charge beside its minutes. They move
            with it, so that its curve shows their joint effect.

    Examples:
        >>> cars = fw.Dataset("data/mtcars.csv", "mpg")
        >>> print(fw.effects(fw.fit("linear", cars), cars).sentences["wt"])
        "wt": it falls by 13.9 as the column goes from 1.615 to 5.345.
    """
    whole_number("steps", steps, 1, 200)
    model, data = _model_and_rows(subject, data, candidate)
    wanted = [find_column(name, model.features) for name in as_names(columns)] or model.features
    x, weights, _ = given_rows(data, model.schema, model.predictor, "to find effects on")
    places = [x.names.index(name) for name in dict.fromkeys(wanted)]
    if not (places := [j for j in places if not is_free_text(x.columns[j])]):
        raise FoldwiseError("Free text has no curve. Use model.explain or fw.importance for it.")
    moved = min(max(_MOST_CELLS // len(places), _FEWEST_ROWS), _MOST_ROWS)
    moved = moved if rows is None else whole_number("rows", rows, 1, 10**6)
    drawn = np.random.default_rng(model.seed).permutation(len(x))[: _DRAWN_PER_MOVED * moved]
    x = Table(x.take(drawn).values, x.columns)
    weights = np.ones(len(x)) if weights is None else weights[drawn] / weights.mean()

    following = {
        find_column(name, x.names): [find_column(other, x.names) for other in others]
        for name, others in (followers or {}).items()
    }

    def work(run: Run) -> list[Curve]:
        respond = Subject(model.predictor, x.columns, run).respond

        def curve(j: int) -> Curve:
            others = [x.names.index(name) for name in following.get(x.names[j], ())]
            joint = with_followers(respond, x.values, j, others)
            return local_effects(joint, x, weights, j, steps, moved)

        return [curve(j) for j in places]

    found = zip(places, run_alone(work, model.seed, model.workers), strict=True)
    ranked = sorted(found, key=lambda pair: -pair[1].sizes.max())
    curves = {x.names[j]: curve for j, curve in ranked}
    return Effects(model.name, model.schema, curves, len(x), _odds_ratios(model), following)


def _model_and_rows(
    subject: object, data: Dataset | TableLike | None, candidate: CandidateLike | None
) -> tuple[FittedModel, Dataset | TableLike]:
    if isinstance(subject, Study):
        if isinstance(data, Dataset) and subject.as_own(data) is not None:
            subject.attach(data)
        return subject.fit(candidate), subject.data if data is None else data
    if not isinstance(subject, FittedModel):
        raise FoldwiseError(
            f"Cannot find effects in a {type(subject).__name__}. Give a study or a fitted model."
        )
    if candidate is not None:
        raise FoldwiseError("Only a study has candidates. Leave out candidate=.")
    if data is None:
        raise FoldwiseError(
            "Effects need rows, and a fitted model holds none. Give them as data=, or pass "
            "the study."
        )
    return subject, data


def _odds_ratios(model: FittedModel) -> dict[str, Values] | None:
    """From the coefficients, if they are log odds against one class."""
    table = model.details.get("coefficients")
    if not isinstance(table, dict) or "log_odds_against" not in model.details:
        return None
    kept = np.flatnonzero(np.not_equal(table["term"], "(intercept)"))
    slopes = np.array(table["coefficient"])[kept]
    logs = {"odds_ratio": slopes}
    if "se" in table:
        half = critical(LEVEL, np.inf) * np.array(table["se"])[kept]
        logs |= {"low": slopes - half, "high": slopes + half}
    names = {key: [table[key][i] for i in kept] for key in ("class", "term") if key in table}
    with np.errstate(over="ignore"):
        return {**names, **{name: np.exp(own).tolist() for name, own in logs.items()}}


def _for_reading(values: Values) -> list[str]:
    """A ratio near 1, as for one more dollar, gets the digits that tell it from 1."""

    def digits(ratio: float) -> int:
        return 3 - int(np.log10(np.clip(abs(ratio - 1), 1e-9, 1)))

    return [number(own, digits(own)) if isinstance(own, float) else str(own) for own in values]


def _rounded(values: Array, column: Column) -> Array:
    """Numbers to four digits, or more if their range is narrow."""
    sizes = abs(values[~np.isnan(values)])
    if column.kind != "number" or len(sizes) < 2:
        return values
    spread = np.nanmax(values) - np.nanmin(values)
    digits = 4 + max(math.floor(math.log10(sizes.max())) - math.floor(math.log10(spread)), 0)
    return np.array([float(f"{value:.{digits}g}") for value in values])


def _by(amount: float, up: str, down: str) -> str:
    return f"{number(abs(float(amount)), 3)} {up if amount > 0 else down}"


def _between_levels(texts: list[str], effects: Array, _shares: Array) -> str:
    among = f", of the {MOST_LEVELS} commonest levels" * (len(effects) == MOST_LEVELS)
    high, low = texts[effects.argmax()], texts[effects.argmin()]
    gap = number(float(np.ptp(effects)), 3)
    return f'is highest for "{high}" and lowest for "{low}"{among}, by {gap}'


def _along_numbers(texts: list[str], effects: Array, shares: Array) -> str:
    """The curve over the bulk of the rows, as its rises and falls."""
    below = shares.cumsum() / shares.sum()
    first, last = below.searchsorted([_TAIL, 1 - _TAIL])
    if not np.ptp(effects[first : last + 1]):
        first, last = 0, len(effects) - 1
    bulk = effects[first : last + 1]
    turns = [first + turn for turn in _turns(bulk, _SLIGHT * np.ptp(bulk))]
    if len(turns) > 4:
        return (
            f"goes up and down within {number(float(np.ptp(bulk)), 3)}, lowest at "
            f"{texts[first + bulk.argmin()]} and highest at {texts[first + bulk.argmax()]}"
        )
    moves = [
        f"{'rises' if change > 0 else 'falls'} by {number(abs(float(change)), 3)}"
        for change in np.diff(effects[turns])
    ]
    ends = [texts[turn] for turn in turns]
    later = "".join(
        f", then {move} up to {end}" for move, end in zip(moves[1:], ends[2:], strict=True)
    )
    return f"{moves[0]} as the column goes from {ends[0]} to {ends[1]}{later}"


def _turns(curve: Array, least: float) -> list[int]:
    """The two ends, and between them each peak or trough that stands out by `least`."""
    turns = list(range(len(curve)))
    while len(turns) > 2:
        steps = np.diff(curve[turns])
        passed = np.flatnonzero(steps[:-1] * steps[1:] >= 0)
        smallest = int(abs(steps).argmin())
        if len(passed):
            del turns[passed[0] + 1]
        elif abs(steps[smallest]) < least:
            del turns[max(smallest, 1) : min(smallest + 2, len(turns) - 1)]
        else:
            break
    return turns
