"""How much worse a model scores when a column is shuffled."""

from collections.abc import Callable, Sequence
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

Predict = Callable[[Table, Run], Predictions]
MOST_ROWS = 20_000
_MOST_CELLS = 1 << 24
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
        return self.losses(pipeline.predict, held_out, run)[0]

    def losses(
        self, predict: Predict, rows: Sample, run: Run, errors: bool = False
    ) -> tuple[Array, Array]:
        """Each group's mean loss; and with `errors`, its standard error from rows and shuffles."""
        rows, metric = some_rows(rows, MOST_ROWS, run.seed), self.metric
        truth, values, alone = Truth.of(rows), rows.x.values, replace(run, threads=1)
        rng, times = generator(run.seed, _SHUFFLES), _DRAWS if metric.builtin else _CUSTOM_DRAWS
        orders = np.array([rng.permutation(len(rows)) for _ in range(self.repeats)])
        lots = np.array_split(
            orders, min(1 + self.repeats * values.size // _MOST_CELLS, self.repeats)
        )
        draws = draw(units_of(len(rows), rows.groups, rows.time), times) if errors else None
        intact = predict(rows.x, run)
        whole = score([metric], truth, intact)[0, 0]
        whole_drawn = metric.values(truth, intact, draws)[0]

        def shuffled(group: Array, lot: Array) -> Predictions:
            stacked = np.tile(values, (len(lot), 1))
            stacked[:, group] = values[:, group][lot.ravel()]
            predictions = predict(Table(stacked, rows.x.columns), alone)
            return predictions.mapped(lambda array: array.reshape(*lot.shape, *array.shape[2:]))

        def loss(group: Array) -> tuple[float, float]:
            predictions = Predictions.join([shuffled(group, lot) for lot in lots], 0)
            each = metric.sign * (whole - metric.values(truth, predictions))
            if draws is None:
                return each.mean(), np.nan
            drawn = whole_drawn - metric.values(truth, predictions, draws).mean(0)
            defined = drawn[np.isfinite(drawn)]
            by_rows = defined.var(ddof=1) if len(defined) > 1 else np.nan
            return each.mean(), np.sqrt(by_rows + each.var() / max(len(each) - 1, 1))

        means, spreads = np.array(run.map(loss, self.groups)).T
        return means, spreads
