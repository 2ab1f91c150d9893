"""How much worse a model scores when a column is shuffled."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.data.strata import generator
from foldwise.data.table import Table
from foldwise.engine.fitting import score
from foldwise.engine.recipe import Pipeline
from foldwise.filters import correlations
from foldwise.metrics.draws import draw, units_of
from foldwise.metrics.metric import Metric
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.models.family import Shuffles

Decide = Callable[[Predictions], Predictions]
MOST_ROWS = 20_000
_MOST_CELLS = 1 << 22
_DRAWS, _CUSTOM_DRAWS = 200, 40
_SHUFFLES = 7


def some_rows(sample: Sample, most: int, seed: int) -> Sample:
    if len(sample) <= most:
        return sample
    return sample.take(np.sort(generator(seed, _SHUFFLES, 0).permutation(len(sample))[:most]))


def correlated_groups(sample: Sample, cutoff: float | None) -> list[Array]:
    """Columns in groups, within which every pair is at least this correlated."""
    columns = np.arange(len(sample.x.columns))
    if cutoff is None:
        return list(columns[:, None])
    size = np.abs(correlations(some_rows(sample, MOST_ROWS, 0).x.values))
    np.fill_diagonal(size, 0)
    group, alike = columns.copy(), np.flatnonzero((size >= cutoff - 1e-12).any(0))
    if len(alike):
        from scipy.cluster.hierarchy import fcluster, linkage

        distances = (1 - size[np.ix_(alike, alike)])[np.triu_indices(len(alike), 1)].clip(0)
        clusters = fcluster(linkage(distances, "complete"), 1 - cutoff + 1e-12, "distance")
        group[alike] = len(columns) + clusters
    return [np.flatnonzero(group == name) for name in dict.fromkeys(group.tolist())]


@dataclass(frozen=True)
class Shuffling:
    """Each group of columns is shuffled as one, `repeats` times."""

    groups: Sequence[Array]
    metric: Metric
    repeats: int

    def __call__(self, pipeline: Pipeline, train: Sample, held_out: Sample, run: Run) -> Array:
        """As the engine's hook: each group's mean loss on a split."""
        return self.losses(pipeline, held_out, run)[0]

    def losses(
        self, pipeline: Pipeline, rows: Sample, run: Run, decide: Decide | None = None
    ) -> tuple[Array, Array]:
        """Each group's mean loss.

        For a finished model, which has `decide`, its standard error too.
        """
        rows, metric = some_rows(rows, MOST_ROWS, run.seed), self.metric
        truth, rng, finish = Truth.of(rows), generator(run.seed, _SHUFFLES), decide or (lambda p: p)
        orders = np.array([rng.permutation(len(rows)) for _ in range(self.repeats)])
        times = _DRAWS if metric.builtin else _CUSTOM_DRAWS
        draws = draw(units_of(len(rows), rows.groups, rows.time), times) if decide else None
        intact = finish(pipeline.predict(rows.x, run))
        whole = score([metric], truth, intact)[0, 0]
        whole_drawn = metric.values(truth, intact, draws)[0]
        found = []
        for predictions in map(
            finish, _shuffled(pipeline, rows.x, Shuffles(self.groups, orders), run)
        ):
            each, variance = metric.sign * (whole - metric.values(truth, predictions)), np.nan
            if draws is not None:
                drawn = whole_drawn - metric.values(truth, predictions, draws).mean(0)
                defined = drawn[np.isfinite(drawn)]
                by_rows = defined.var(ddof=1) if len(defined) > 1 else np.nan
                variance = by_rows + each.var() / max(len(each) - 1, 1)
            found.append((each.mean(), np.sqrt(variance)))
        means, errors = np.array(found).T
        return means, errors


def _shuffled(pipeline: Pipeline, x: Table, shuffles: Shuffles, run: Run) -> Iterator[Predictions]:
    """For each group, a prediction of every row in each order."""
    (groups, orders), recipe, values = shuffles, pipeline.recipe, x.values
    # Other libraries' estimators may not be safe on several threads.
    safe = all(component.interruptible for component in recipe.components)
    spread, alone = run if safe else replace(run, threads=1), replace(run, threads=1)
    lots = np.array_split(orders, min(1 + len(orders) * values.size // _MOST_CELLS, len(orders)))

    def in_orders(group: Array, lot: Array) -> Predictions:
        stacked = np.tile(values, (len(lot), 1))
        stacked[:, group] = values[:, group][lot.ravel()]
        predictions = pipeline.predict(Table(stacked, x.columns), alone)
        return predictions.mapped(lambda array: array.reshape(*lot.shape, *array.shape[2:]))

    def plainly(group: Array) -> Predictions:
        return Predictions.join([in_orders(group, lot) for lot in lots], 0)

    step = max(_MOST_CELLS // (orders.size * max(pipeline.classes, 1)), 1)
    for some in (groups[start : start + step] for start in range(0, len(groups), step)):
        family, asked = recipe.model.component, Shuffles(some, orders)
        outputs = None if recipe.chain else family.predict_shuffled(pipeline.state, x, asked, run)
        if outputs is None:
            yield from spread.map(plainly, some)
        else:
            together = outputs.predictions(pipeline.classes, pipeline.positive)
            places = np.arange(len(some) * len(orders)).reshape(len(some), -1)
            yield from map(together.candidates, places)
