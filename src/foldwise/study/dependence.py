"""Scores on new values of a column, or on later rows: when asked for, and as a check unasked.

Shuffled folds put rows of one person, site or week on both sides. A model that has learned to
recognise them then scores far better than it will on the next person.
"""

import math
import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from foldwise.arrays import Array, unique
from foldwise.data import columns
from foldwise.data.dataset import Dataset
from foldwise.data.dates import is_dated
from foldwise.data.frames import ColumnLike, to_series
from foldwise.data.identifiers import Evidence, name_evidence, words_of
from foldwise.data.roles import is_name, name_of
from foldwise.data.sample import Sample
from foldwise.data.strata import Units, start_times, time_cut
from foldwise.display.document import number
from foldwise.engine.clock import Clock, OutOfTime
from foldwise.engine.engine import rerun
from foldwise.engine.parallel.budget import WorkersLike
from foldwise.errors import FoldwiseError
from foldwise.folds.splits import Resamples, Split
from foldwise.inference.cross_validation import rank_freedom
from foldwise.inference.intervals import critical
from foldwise.metrics.draws import draw
from foldwise.metrics.sums import deviation
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results
from foldwise.seeds import Stream, generator
from foldwise.study import resampling
from foldwise.study.correction import Correction, StudyEstimate

# The share of the rows that comes before each period that `by=` scores.
_PERIODS = (0.5, 0.6, 0.7, 0.8, 0.9)
# What the check may cost, as a share of the search: in declared costs, and of a time limit.
_SHARE_OF_COST, _SHARE_OF_TIME = 0.2, 0.1
_GROUP_SPLITS, _HELD_OUT = 3, 0.25
_FEWEST_ROWS, _FEWEST_FITTED, _MOST_SCORED = 60, 20, 2000
_FEWEST_VALUES, _FEWEST_CODES, _GROUPS_KEPT = 4, 10, 30
# To be mentioned, a loss must be this sure, and this large a share of the error.
_SURE, _LARGE, _DRAWS = 0.99, 0.1, 200
# With fewer rows of a class, a split may have just one, and draws of one row do not vary.
_LEAST_FREEDOM = 8
_SOURCES = frozenset(
    {"subject", "patient", "participant", "person", "user", "customer", "client", "member"}
    | {"student", "player", "speaker", "author", "writer", "donor", "household", "family"}
    | {"employee", "clerk", "operator", "rater", "doctor", "teacher", "driver", "agent", "seller"}
    | {"site", "centre", "center", "clinic", "hospital", "school", "store", "shop", "branch"}
    | {"station", "farm", "plant", "lab", "company", "firm", "supplier", "vendor", "animal"}
    | {"device", "machine", "sensor", "batch", "session", "product", "account", "cluster"}
)
_NOT_WHEN_IT_HAPPENED = frozenset({"birth", "birthday", "birthdate", "born", "dob"})
_CODE = re.compile(r"[A-Za-z]{1,10}[-_ ]?\d+")


class Division(NamedTuple):
    """A column that parts the rows: into groups, or into earlier and later."""

    name: str
    values: Array  # each row's group; or its time, which may be blank
    is_time: bool

    @classmethod
    def of(cls, series: pl.Series) -> Division:
        if is_dated(series):
            return cls(series.name, columns.numbers(series), is_time=True)
        ranks = series.rank("dense").cast(pl.Float64).to_numpy()
        # Nothing says that two blanks are the same person.
        codes = np.where(np.isnan(ranks), -np.arange(len(ranks)), ranks)
        return cls(series.name, np.unique(codes, return_inverse=True)[1], is_time=False)

    @property
    def unseen(self) -> str:
        return _unseen(self.name, self.is_time)


@dataclass(frozen=True)
class Dependence:
    """A column on whose new or later values the model does clearly worse.

    Attributes:
        column: Its name.
        role: The role that tunes for such rows: `"groups"` or `"time"`.
        metric: The study's first metric.
        seen: The score on held-out rows of the groups, or the period, that were fitted.
        new: The score of the same fits on other groups, or on later rows.
        model: What was fitted: the best single model.
        rows: How many rows each fit had.
    """

    column: str
    role: str
    metric: str
    seen: float
    new: float
    model: str
    rows: int

    @property
    def figures(self) -> str:
        """Both scores, in words."""
        is_time = self.role == "time"
        known = "the period" if is_time else "values"
        return (
            f"{self.metric} {number(self.seen, 3)} for {known} already seen; "
            f"{number(self.new, 3)} for {_unseen(self.column, is_time)}"
        )

    def __str__(self) -> str:
        return (
            f"The rows are not independent. A quick check, with {self.model} on {self.rows:,} "
            f"rows, gave {self.figures}. If those are what you will predict, tune with "
            f'{self.role}="{self.column}" (--{self.role} in the command).'
        )


def _unseen(name: str, is_time: bool) -> str:
    return f'later rows by "{name}"' if is_time else f'new values of "{name}"'


def estimate_by(
    correction: Correction,
    data: Dataset,
    by: str | ColumnLike,
    plain: StudyEstimate,
    metric: int,
    workers: WorkersLike,
) -> StudyEstimate:
    """The estimate of the same candidate as `plain`, on splits that follow a column."""
    results = correction.results
    if isinstance(by, str) and by in (data.schema.groups, data.schema.time):
        return replace(plain, by=by)  # The study's own splits follow it.
    data.sample.require_predictors()
    assert plain.candidate is not None
    chosen, division = results.candidates[plain.candidate], _division_by(data, by)
    divided = _rescored(results, chosen, division, workers)
    method = f"for {division.unseen}, by {divided.resamples.name}"
    # These rows picked the candidate, so its luck comes with it.
    luck = correction.luck_of(chosen, metric)
    own = Correction(divided).less_luck(divided.candidates[0], metric, plain.level, luck, method)
    return replace(own, raw=plain.raw, candidate=chosen.id, by=division.name)


def _division_by(data: Dataset, by: str | ColumnLike) -> Division:
    """A column of the data by name, or values for its rows or for those of the whole table."""
    if is_name(by):
        column = data.column(str(by))
        if column.name == data.target:
            raise FoldwiseError(
                f'"{by}" is the target. Give by= a column such as a person or date.'
            )
        is_predictor = column.name in data.features
        return Division.of(column if is_predictor else columns.interpret(column))
    series, rows = columns.interpret(to_series(by, name_of(by, "by"))), data.sample.rows
    if len(series) == len(rows):
        return Division.of(series)
    if len(series) <= rows.max():
        raise FoldwiseError(
            f"by= has {len(series):,} values and the study has {len(rows):,} rows. Give one for "
            "each of them, or for each row of the table that they came from."
        )
    return Division.of(series.gather(rows))


def _rescored(
    results: Results, chosen: Candidate, division: Division, workers: WorkersLike
) -> Results:
    """A candidate, fitted and scored again on splits that follow a column."""
    sample, metrics, seed = results.sample, results.metrics, results.seed
    try:
        if division.is_time:
            dated = np.flatnonzero(~np.isnan(division.values))
            sample = replace(sample, time=division.values, dated=True).take(dated)
            resamples = _later_periods(sample)
        else:
            sample = replace(sample, groups=_joined(division.values, sample.groups))
            if sample.time is None:
                resamples, _ = resampling.draw(None, sample, metrics, seed)
            else:
                resamples = _later_periods(sample)
        divided = rerun(Results(sample, resamples, metrics, seed), chosen.recipe, workers)
        if failure := divided.outcome(divided.candidates[0]).failure:
            raise FoldwiseError(failure)
    except FoldwiseError as error:
        raise FoldwiseError(f"Cannot estimate for {division.unseen}. {error}") from None
    return divided


def _later_periods(sample: Sample) -> Resamples:
    """Only the later half is scored, so that no fit has far fewer rows than the final one."""
    assert sample.time is not None
    starts = start_times(sample)
    cuts = sorted({time_cut(starts, share) for share in _PERIODS})
    if sample.groups is not None and np.mean(sample.time < cuts[-1]) < _PERIODS[0] / 2:
        raise FoldwiseError(
            "Nearly every group begins early, so none is new in a later period. To predict new "
            "groups leave out time=, and to predict later rows leave out groups=."
        )
    splits = tuple(
        Split(
            id=i,
            repeat=0,
            held_out=np.flatnonzero((starts >= start) & (starts < end)),
            fitted=np.flatnonzero(sample.time < start),
        )
        for i, (start, end) in enumerate(zip(cuts, [*cuts[1:], math.inf], strict=True))
    )
    return Resamples("rolling splits of the later half", len(sample), splits)


def _joined(groups: Array, others: Array | None) -> Array:
    """The smallest groups that part neither kind."""
    if others is None:
        return groups
    others = groups.max() + 1 + others
    size = others.max() + 1
    links = coo_array((np.ones(len(groups)), (groups, others)), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1][groups])


def suspects(data: Dataset) -> list[Division]:
    """Of the columns that look like a subject or a site, and like a time, the likeliest of each."""
    sample = data.sample
    has_role = sample.groups is not None or sample.time is not None
    if has_role or len(sample) < _FEWEST_ROWS or not sample.x.has_matrix:
        return []
    names = [name for name in data.left_out if _names_a_source(name)]
    has_fractions = np.abs(np.modf(sample.x.block(slice(1))[0])[0]) > 0
    for column, measures in zip(sample.x.columns, has_fractions.tolist(), strict=True):
        if column.kind == "date":
            likely = _NOT_WHEN_IT_HAPPENED.isdisjoint(words_of(column.name))
        else:
            likely = not measures and (_names_a_source(column.name) or _are_codes(column.levels))
        if likely:
            names.append(column.name)
    found = [Division.of(series) for series in map(data.column, names) if _can_divide(series)]
    kinds = ([one for one in found if one.is_time == is_time] for is_time in (False, True))
    return [max(kind, key=lambda one: _likeness(one, sample)) for kind in kinds if kind]


def _names_a_source(name: str) -> bool:
    words = words_of(name)
    if words[-1:] == ["name"]:
        words.pop()
    # A "cost per patient" is an amount.
    is_source = not _SOURCES.isdisjoint(words[-1:]) and "per" not in words
    return is_source or name_evidence(name) >= Evidence.FAIR


def _are_codes(levels: tuple[str, ...]) -> bool:
    return len(levels) >= _FEWEST_CODES and all(map(_CODE.fullmatch, levels))


def _can_divide(series: pl.Series) -> bool:
    present = series.drop_nulls()
    distinct = present.n_unique()
    if 2 * len(present) < len(series) or distinct < _FEWEST_VALUES:
        return False
    if is_dated(series):
        return True
    is_whole = not series.dtype.is_float() or bool((present % 1 == 0).all())
    return is_whole and 1.5 * distinct <= len(present)


def _likeness(division: Division, sample: Sample) -> float:
    """How much more alike the targets of neighbouring rows are than chance would make them."""
    y = sample.y == np.bincount(sample.y).argmax() if sample.classes else sample.y
    ranks = np.unique(y, return_inverse=True)[1]
    # The table's own order must not settle ties: it may be sorted by the target.
    order = np.lexsort((np.random.default_rng(0).random(len(y)), division.values))
    centred = ranks[order] - ranks.mean()
    return float(centred[1:] @ centred[:-1] / (centred @ centred or 1))


@dataclass
class IndependenceCheck:
    """Tries a study's best single model on each column that its own splits do not respect."""

    divisions: list[Division]
    clock: Clock | None = None
    notes: list[str] = field(default_factory=list)

    def reserve_time(self) -> None:
        """Before the search: keep the check's share of a time limit from it."""
        if self.clock:
            self.clock.overhead += self._seconds

    def run(self, results: Results, workers: WorkersLike) -> list[Dependence]:
        """After the search: the columns that make a clear difference."""
        if self.clock:
            self.clock.overhead -= self._seconds
        found = []
        mixed = [one for one in self.divisions if _is_mixed(one, results.resamples)]
        for division in mixed:
            share = (_SHARE_OF_TIME if self.clock else _SHARE_OF_COST) / len(mixed)
            try:
                found.append(self._try(results, division, share * declared_cost(results), workers))
            except OutOfTime:
                self.notes.append(f"There was no time to check the score for {division.unseen}.")
        return [one for one in found if one]

    @property
    def _seconds(self) -> float:
        return _SHARE_OF_TIME * self.clock.seconds if self.clock and self.divisions else 0.0

    def _try(
        self, results: Results, division: Division, budget: float, workers: WorkersLike
    ) -> Dependence | None:
        single = max((c for c in results.finished() if not c.recipe.members), key=results.merit)
        if not (splits := _affordable_splits(results, single, division, budget)):
            return None
        resamples = Resamples("", len(results.sample), splits)
        try:
            tried = rerun(
                results, single.recipe, workers, resamples, out_of_bag=False, clock=self.clock
            )
        except FoldwiseError:  # The setting needs more rows than the check can afford.
            return None
        if not (scores := _clear_loss(tried)):
            return None
        return Dependence(
            column=division.name,
            role="time" if division.is_time else "groups",
            metric=results.metrics[0].name,
            seen=scores.seen,
            new=scores.new,
            model=single.model,
            rows=len(splits[0].fit_rows(resamples.rows)),
        )


def declared_cost(results: Results) -> float:
    """Of all of a study's fits. Candidates that share a fit cost what the dearest of them does."""
    resamples, width = results.resamples, len(results.sample.x.columns)
    rows = len(resamples.splits[0].fit_rows(resamples.rows))
    costs: dict[str, float] = {}
    for candidate in results.candidates:
        if not (recipe := candidate.recipe).members:
            cost = recipe.cost(rows, width) * len(results.cells(candidate))
            costs[recipe.sharing_key] = max(cost, costs.get(recipe.sharing_key, 0.0))
    return sum(costs.values())


def _is_mixed(division: Division, resamples: Resamples) -> bool:
    split = resamples.splits[0]
    fitted, scored = (division.values[r] for r in (split.fit_rows(resamples.rows), split.held_out))
    if division.is_time:
        return bool((scored < np.fmax.reduce(fitted)).any())
    return bool(np.isin(scored, fitted).any())


def _affordable_splits(
    results: Results, candidate: Candidate, division: Division, budget: float
) -> tuple[Split, ...]:
    """Splits that score unseen rows, and also rows like those fitted.

    One fit gives both scores, so its having fewer rows than the study's cannot part them.
    """
    sample, values = results.sample, division.values
    rng = generator(results.seed, Stream.INDEPENDENCE)
    if division.is_time:
        cut = time_cut(values[~np.isnan(values)], 1 - _HELD_OUT)
        sides = [(values < cut, values >= cut)]
    else:
        fold = Units(replace(sample, groups=values)).deal(_GROUP_SPLITS, rng)
        sides = [(fold != i, fold == i) for i in np.unique(fold)]
    size = len(sample)
    while size and len(sides) * candidate.recipe.cost(size, len(sample.x.columns)) > budget:
        size = int(0.9 * size)
    splits: list[Split] = []
    for i, (known, unseen) in enumerate(sides):
        rows = rng.permutation(np.flatnonzero(known))
        if not division.is_time:
            rows = _of_fewer_groups(rows, values, size / (1 - _HELD_OUT), rng)
        seen, fitted = np.split(rows, [min(int(_HELD_OUT * len(rows)), _MOST_SCORED)])
        fitted = fitted[:size]
        if not division.is_time:
            seen = seen[np.isin(values[seen], values[fitted])]
        if len(fitted) >= _FEWEST_FITTED and len(seen):
            new = rng.permutation(np.flatnonzero(unseen))[:_MOST_SCORED]
            splits.append(Split(len(splits), i, np.sort(new), np.sort(fitted), (np.sort(seen),)))
    return tuple(splits)


def _of_fewer_groups(rows: Array, groups: Array, wanted: float, rng: np.random.Generator) -> Array:
    """Thinning the rows of many small groups would leave a model nothing to recognise."""
    present = rng.permutation(unique(groups[rows]))
    count = max(math.ceil(len(present) * wanted / len(rows)), _GROUPS_KEPT)
    return rows[np.isin(groups[rows], present[:count])]


class _Scores(NamedTuple):
    seen: float
    new: float


def _clear_loss(tried: Results) -> _Scores | None:
    """The two scores, if the one on unseen rows is clearly and materially the worse.

    Single rows are drawn, since they are interchangeable if the column makes no difference.
    """
    metric, cells = tried.metrics[0], tried.cells(tried.candidates[0])
    draws = draw(np.arange(len(tried.sample)), _DRAWS, tried.seed)
    scores, drawn = [], []
    for split in tried.resamples:
        for number_of_set, rows in enumerate((split.held_out, *split.also_scored)):
            truth, predictions = tried.truth.rows(rows), cells[split.id].of_set(number_of_set)
            scores.append(metric.values(truth, predictions)[0])
            drawn.append(metric.values(truth, predictions, draws[rows].compact())[0])
    by_split, drawn_by_split = np.reshape(scores, (-1, 2)), np.reshape(drawn, (-1, 2, _DRAWS))
    defined = np.isfinite(by_split).all(1)
    freedom = _freedom(tried)
    if not defined.any() or freedom < _LEAST_FREEDOM:
        return None
    new, seen = by_split[defined].mean(0).tolist()
    drawn_new, drawn_seen = drawn_by_split[defined].mean(0)
    loss = metric.sign * (seen - new)
    is_large = math.isinf(metric.perfect) or loss > _LARGE * abs(seen - metric.perfect)
    is_sure = loss > critical(_SURE, freedom) * deviation(drawn_seen - drawn_new)
    return _Scores(seen, new) if is_large and is_sure else None


def _freedom(tried: Results) -> float:
    """A metric of one class is only as sure as that class has rows, on the side with fewer."""
    metric, sample = tried.metrics[0], tried.sample
    if metric.needs != "score" and not metric.uses_positive:
        return math.inf
    seen = np.concatenate([split.also_scored[0] for split in tried.resamples])
    sides = unique(seen), tried.resamples.scored_rows
    return min(rank_freedom(np.bincount(sample.y[rows])) for rows in sides)
