"""Steps that use the target: to encode categories, to balance classes, or to change its scale."""

from dataclasses import replace

import numpy as np

from foldwise.arrays import Array, Settings, State
from foldwise.components import Parameter, Run
from foldwise.data.sample import Sample
from foldwise.data.table import Column, Table
from foldwise.data.target import label_names
from foldwise.errors import FitError
from foldwise.folds.inner import inner_splits
from foldwise.steps.step import Step, registered

_RATIO = Parameter("ratio", 1.0, "real", low=0, high=1, above_low=True)


class TargetEncode(Step):
    """Replace each level with the target's mean in it, shrunk towards the overall mean.

    A training row is encoded from other rows, so that it cannot see its own target. Those rows are
    of other groups, or of earlier times, if the data has either.

    Args:
        smoothing: How many rows the overall mean counts for.
    """

    name = "target_encode"
    parameters = (
        Parameter("smoothing", 10.0, "real", low=0, above_low=True, log=True, simpler="higher"),
    )
    sees_target = True

    def learn(self, sample: Sample, settings: Settings, run: Run) -> State:
        places = [sample.positive] if sample.classes == 2 else list(range(sample.classes))
        targets = sample.y == np.array(places)[:, None] if places else sample.y[None]
        weights, values, means = sample.row_weights, sample.x.values, []
        overall = targets @ weights / len(sample)
        for j in np.flatnonzero(sample.x.categorical):
            size = len(sample.x.columns[j].levels) + 2
            codes = sample.x.columns[j].places(values[:, j])
            sums = np.column_stack(
                [np.bincount(codes, weights * target, size) for target in targets]
            )
            totals = np.bincount(codes, weights, size)[:, None]
            means.append(
                (sums + settings["smoothing"] * overall) / (totals + settings["smoothing"])
            )
        suffixes = [f":{name}" for name in label_names(sample.labels)] if len(places) > 1 else [""]
        return {"means": means, "suffixes": suffixes}

    def transform(self, state: State, x: Table) -> Table:
        means, blocks, columns = iter(state["means"]), [], []
        for column, values in zip(x.columns, x.values.T, strict=True):
            encoded = column.kind == "category"
            blocks.append(next(means)[column.places(values)] if encoded else values)
            columns += (
                [Column(column.name + s, made_from=column.source) for s in state["suffixes"]]
                if encoded
                else [column]
            )
        return Table(np.column_stack(blocks), columns)

    def fit(self, sample: Sample, settings: Settings, run: Run) -> tuple[State, Sample]:
        # Rows with no past to learn from keep the overall mean.
        flat = self.transform(self.learn(sample, {"smoothing": 1e18}, run), sample.x)
        values = flat.copy_values()
        for fit, held_out in inner_splits(sample, 5, run.seed):
            values[held_out] = self.transform(
                self.learn(sample.take(fit), settings, run), sample.x.take(held_out)
            ).values
        return self.learn(sample, settings, run), sample.with_x(Table(values, flat.columns))


class Rebalance(Step):
    """A step that changes the training rows only."""

    parameters = (_RATIO,)
    tasks = ("classification",)
    sees_target = True

    def drawn(self, rows: Array, sizes: list[int], ratio: float, rng: np.random.Generator) -> Array:
        raise NotImplementedError

    def fit(self, sample: Sample, settings: Settings, run: Run) -> tuple[State, Sample]:
        rng = np.random.default_rng(run.seed)
        classes = [np.flatnonzero(sample.y == k) for k in np.unique(sample.y)]
        sizes = [len(rows) for rows in classes]
        return {}, sample.take(
            np.sort(
                np.concatenate(
                    [self.drawn(rows, sizes, settings["ratio"], rng) for rows in classes]
                )
            )
        )


class Upsample(Rebalance):
    """Repeat random rows of the smaller classes.

    Args:
        ratio: The least size of a class, as a share of the largest.
    """

    name = "upsample"

    def drawn(self, rows: Array, sizes: list[int], ratio: float, rng: np.random.Generator) -> Array:
        return np.r_[rows, rng.choice(rows, max(round(ratio * max(sizes)) - len(rows), 0))]


class Downsample(Rebalance):
    """Leave out random rows of the larger classes.

    Args:
        ratio: The least size of the smallest class, as a share of any other.
    """

    name = "downsample"

    def drawn(self, rows: Array, sizes: list[int], ratio: float, rng: np.random.Generator) -> Array:
        return rng.permutation(rows)[: round(min(sizes) / ratio)]


class LogTarget(Step):
    """Fit the model to the target's logarithm. Predictions and scores stay in its own units.

    Args:
        offset: Added before the logarithm; 1 allows zeros.
    """

    name = "log_target"
    parameters = (Parameter("offset", 0.0, "real"),)
    tasks = ("regression",)

    def fit(self, sample: Sample, settings: Settings, run: Run) -> tuple[State, Sample]:
        if (least := sample.y.min()) + settings["offset"] <= 0:
            raise FitError(
                f"The target has the value {least:g}, which has no logarithm. "
                f"Give log_target an offset above {0 - least:g}."
            )
        return dict(settings), replace(sample, y=np.log(sample.y + settings["offset"]))

    def restore(self, state: State, predicted: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(predicted) - state["offset"]


target_encode, log_target = registered(TargetEncode()), registered(LogTarget())
upsample, downsample = registered(Upsample()), registered(Downsample())
