"""How much worse a model scores when a column is shuffled."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
lazy from scipy.cluster.hierarchy import fcluster, linkage

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.engine.fitting import score
from foldwise.filters import correlations
from foldwise.metrics.draws import draw, units_of
from foldwise.metrics.metric import Metric
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.metrics.sums import deviation
from foldwise.models.capabilities import Shuffles
from foldwise.pipeline.predictor import Predictor
from foldwise.seeds import Stream, generator
from foldwise.steps.dates import days_of_part, varying_parts

MOST_ROWS = 20_000
_FEWEST_ROWS, _FEWEST_OF_A_CLASS = 50, 20
_MOST_CELLS = 1 << 22
_DRAWS, _CUSTOM_DRAWS = 200, 40


def some_rows(sample: Sample, most: int, seed: int) -> Sample:
    if len(sample) <= most:
        return sample
    return sample.take(np.sort(generator(seed, Stream.SHUFFLES, 0).permutation(len(sample))[:most]))


def _thinned(sample: Sample, most: int, rng: np.random.Generator, can_weigh: bool) -> Sample:
    """About `most` rows. A rare class keeps more than its share, and weights make up for that."""
    if len(sample) <= (most := max(most, _FEWEST_ROWS)):
        return sample
    order = rng.permutation(len(sample))
    if not (sample.classes and can_weigh):
        return sample.take(np.sort(order[:most]))
    counts = np.bincount(sample.y)
    quotas = np.clip(counts * most // len(sample), _FEWEST_OF_A_CLASS, None).clip(max=counts)
    drawn = [order[sample.y[order] == k][:quota] for k, quota in enumerate(quotas)]
    some = sample.take(np.sort(np.concatenate(drawn)))
    return replace(some, weights=some.row_weights * counts[some.y] / quotas[some.y])


def correlated_groups(sample: Sample, cutoff: float | None) -> list[Array]:
    """Columns in groups, within which every pair is at least this correlated."""
    columns = np.arange(len(sample.x.columns))
    if cutoff is None:
        return list(columns[:, None])
    rows = some_rows(sample, MOST_ROWS, 0)
    size = np.abs(correlations(rows.x.values, rows.weights))
    np.fill_diagonal(size, 0)
    group, alike = columns.copy(), np.flatnonzero((size >= cutoff - 1e-12).any(0))
    if len(alike):
        distances = (1 - size[np.ix_(alike, alike)])[np.triu_indices(len(alike), 1)].clip(0)
        clusters = fcluster(linkage(distances, "complete"), 1 - cutoff + 1e-12, "distance")
        group[alike] = len(columns) + clusters
    return [np.flatnonzero(group == name) for name in dict.fromkeys(group.tolist())]


class DatePart(NamedTuple):
    """A part of a date column that can be shuffled while the rest of each date stays."""

    name: str
    place: int
    days: Callable[[Array], Array]  # how many of each date's days it accounts for


def date_parts(x: Table) -> list[DatePart]:
    """The hour, weekday and week of each date that has more than its week."""
    parts = []
    for j, column in enumerate(x.columns):
        varying = varying_parts(x.column(j), column) if column.kind == "date" else []
        if names := [name for name in ("hour", "weekday") if name in varying]:
            parts += [
                DatePart(column.part(name).name, j, partial(days_of_part, name, column))
                for name in (*names, "week")
            ]
    return parts


class Called(NamedTuple):
    """The labels that one split's model gives its held-out rows."""

    rows: Sample
    intact: Array
    shuffled: Array  # groups by repeats by rows


@dataclass(frozen=True)
class Shuffling:
    """Each group of columns is shuffled as one, `repeats` times."""

    groups: Sequence[Array]
    metric: Metric
    repeats: int
    parts: Sequence[DatePart] = ()  # each is shuffled too, after the groups
    rows: int | None = None  # about how many to use, if under MOST_ROWS

    def __call__(self, predictor: Predictor, train: Sample, held_out: Sample, run: Run) -> Array:
        """As the engine's hook: each group's mean loss on a split."""
        return self.losses(predictor, held_out, run)[0]

    def losses(
        self, predictor: Predictor, rows: Sample, run: Run, errors: bool = False
    ) -> tuple[Array, Array]:
        """Each group's mean loss, and with `errors` its standard error."""
        rows, intact, shuffled = self._predicted(predictor, rows, run)
        units = units_of(len(rows), rows.groups, rows.time) if errors else None
        return self._compared(Truth.of(rows), intact, shuffled, units)

    def labels(self, predictor: Predictor, train: Sample, held_out: Sample, run: Run) -> Called:
        """As the engine's hook, for a label metric that is to be pooled over the splits."""
        rows, intact, shuffled = self._predicted(predictor, held_out, run)
        responses = np.array([predictions.response for predictions in shuffled])
        return Called(rows.without_x(), intact.response, responses)

    def pooled_losses(self, splits: Sequence[Called], errors: bool = True) -> tuple[Array, Array]:
        """Each group's mean loss over the rows of all the splits, and its standard error."""

        def joined(role: str) -> Array:
            return np.concatenate([getattr(split.rows, role) for split in splits])

        first = splits[0].rows
        rows = replace(
            first,
            y=joined("y"),
            rows=joined("rows"),
            weights=None if first.weights is None else joined("weights"),
            groups=None if first.groups is None else joined("groups"),
            time=None if first.time is None else joined("time"),
        )
        # The repeats of a row are drawn together.
        alike = rows.rows if rows.groups is None and rows.time is None else rows.groups
        intact = Predictions(np.concatenate([split.intact for split in splits], -1))
        shuffled = map(Predictions, np.concatenate([split.shuffled for split in splits], -1))
        units = units_of(len(rows), alike, rows.time) if errors else None
        return self._compared(Truth.of(rows), intact, shuffled, units)

    def _predicted(
        self, predictor: Predictor, rows: Sample, run: Run
    ) -> tuple[Sample, Predictions, Iterator[Predictions]]:
        """The rows used, their predictions, and each group's predictions when it is shuffled."""
        rows, rng = some_rows(rows, MOST_ROWS, run.seed), generator(run.seed, Stream.SHUFFLES)
        if self.rows is not None:
            rows = _thinned(rows, self.rows, rng, self.metric.uses_weights)
        orders = np.array([_donors(rows, rng) for _ in range(self.repeats)])
        shuffled = _shuffled(predictor, rows.x, Shuffles(self.groups, orders), run)
        in_parts = (_shuffled_part(predictor, rows.x, part, orders, run) for part in self.parts)
        return rows, predictor.predict(rows.x, run), chain(shuffled, in_parts)

    def _compared(
        self,
        truth: Truth,
        intact: Predictions,
        shuffled: Iterable[Predictions],
        units: Array | None,
    ) -> tuple[Array, Array]:
        """The mean losses; with the `units` to draw, their standard errors too."""
        metric = self.metric
        times = _DRAWS if metric.builtin else _CUSTOM_DRAWS
        draws = None if units is None else draw(units, times)
        whole = score([metric], truth, intact)[0, 0]
        whole_drawn = metric.values(truth, intact, draws)[0]
        found = []
        for predictions in shuffled:
            each, error = metric.sign * (whole - metric.values(truth, predictions)), np.nan
            # A shuffle may leave a label metric undefined. The others then speak for it.
            defined = np.flatnonzero(~np.isnan(each))
            if draws is not None and len(defined):
                drawn = metric.values(truth, predictions.candidates(defined), draws).mean(0)
                by_shuffles = np.nan_to_num(deviation(each)) / np.sqrt(len(defined))
                error = np.hypot(deviation(whole_drawn - drawn), by_shuffles)
            found.append((each[defined].mean() if len(defined) else np.nan, error))
        means, errors = np.array(found).T
        return means, errors


def _donors(rows: Sample, rng: np.random.Generator) -> Array:
    """The row whose values each row takes. A row gives its own as often as its weight says."""
    order = rng.permutation(len(rows))
    if rows.weights is None or np.ptp(rows.weights) == 0:
        return order
    places = np.searchsorted(np.cumsum(rows.row_weights), order + rng.random())
    return np.minimum(places, len(rows) - 1)


def _shuffled_part(
    predictor: Predictor, x: Table, part: DatePart, orders: Array, run: Run
) -> Predictions:
    own, each = part.days(x.column(part.place)), []
    for order in orders:
        values = x.copy_values()
        values[:, part.place] += np.nan_to_num(own[order] - own)
        each.append(predictor.predict(Table(values, x.columns), run))
    return Predictions.join(each, 0)


def _shuffled(
    predictor: Predictor, x: Table, shuffles: Shuffles, run: Run
) -> Iterator[Predictions]:
    """For each group, a prediction of every row in each order."""
    (groups, orders), values = shuffles, x.values
    # Other libraries' estimators may not be safe on several threads.
    safe = all(component.interruptible for component in predictor.components)
    one_thread = replace(run, threads=1)
    spread = run if safe else one_thread
    lots = np.array_split(orders, min(1 + len(orders) * values.size // _MOST_CELLS, len(orders)))

    def in_orders(group: Array, lot: Array) -> Predictions:
        stacked = np.tile(values, (len(lot), 1))
        stacked[:, group] = values[:, group][lot.ravel()]
        predictions = predictor.predict(Table(stacked, x.columns), one_thread)
        return predictions.mapped(lambda array: array.reshape(*lot.shape, *array.shape[2:]))

    def plainly(group: Array) -> Predictions:
        return Predictions.join([in_orders(group, lot) for lot in lots], 0)

    step = max(_MOST_CELLS // (orders.size * max(predictor.classes, 1)), 1)
    for some in (groups[start : start + step] for start in range(0, len(groups), step)):
        together = predictor.predict_shuffled(x, Shuffles(some, orders), run)
        if together is None:
            yield from spread.map(plainly, some)
        else:
            places = np.arange(len(some) * len(orders)).reshape(len(some), -1)
            yield from map(together.candidates, places)
