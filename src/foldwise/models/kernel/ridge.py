"""The family `kernel_ridge`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self, TypedDict

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.components import Parameter, Run, Spec, Tunable
from foldwise.data.sample import Label, Sample
from foldwise.data.table import Table
from foldwise.limits import require_memory
from foldwise.models.family import Details, Family, Outputs, registered
from foldwise.models.inputs import (
    OPERATIONS_IN_A_NANOSECOND,
    Coding,
    Inputs,
    in_blocks,
    input_sources,
    inputs_of,
)
from foldwise.models.kernel.calibration import Calibration, calibrate, logits
from foldwise.models.kernel.laplace import Cholesky, Laplace
from foldwise.models.kernel.pilot import Pilot, pilot_rows
from foldwise.models.shares import class_shares, present_classes
from foldwise.models.validation import FOLDS, Split, split_count, validation_splits

_MOST_PIECES = 12
_MOST_PIECES_IN_ALL = 250


class KernelModel(TypedDict):
    coding: Coding
    used: Array  # the inputs that have any weight
    scales: Array
    centres: Array
    coefficients: Array
    penalty: float
    column_weights: Array
    # For classes.
    classes: int
    present: Array | None
    calibration: Calibration | None
    # For numbers.
    mean: float
    spread: float


class KernelRidge(Family[KernelModel]):
    """Ridge regression with a Laplace kernel that learns a weight for each column.

    Args:
        penalty: The ridge penalty. By default it is chosen inside the training rows.
        centres: The most rows that it fits and keeps. Of more, it draws this many.
    """

    name = "kernel_ridge"
    parameters = (
        Parameter("penalty", None, "real", low=0, above_low=True, log=True, simpler="higher"),
        Parameter("centres", 3000, "whole", low=10, high=20_000, log=True, simpler="lower", cost=3),
    )
    measures = ("weight",)
    libraries = ("scipy.linalg", "scipy.optimize")

    if TYPE_CHECKING:

        def __call__(
            self, penalty: Tunable[float | None] = ..., centres: Tunable[int] = ...
        ) -> Spec[Self]: ...

    def cost(self, settings: Settings, rows: int, columns: int) -> float:
        """About the nanoseconds on one core, with a fold's predictions."""
        inputs = columns * (2 + _pieces(columns) / 2)
        centres = min(rows, settings["centres"])

        def fit(size: float, predicted: float) -> float:
            return size**3 / 3 + size * (size / 2 + predicted) * (2 * inputs + 150)

        held_out, most = centres / FOLDS, pilot_rows(settings["centres"])
        trial = fit(min(centres - held_out, most), min(held_out, most))
        pilot = 12 * split_count(centres, most // FOLDS) * trial
        return float(pilot + fit(centres, rows / 2)) / OPERATIONS_IN_A_NANOSECOND

    def check(self, sample: Sample, settings: Settings) -> None:
        centres = min(len(sample), settings["centres"])
        require_memory(4 * centres**2, f"A kernel of {centres:,} rows", "Lower centres.")

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[KernelModel]:
        inputs = Inputs.learn(sample, _pieces(len(sample.x.columns)), run)
        return [_fit(sample, inputs, setting, run) for setting in settings]

    def predict(self, states: Sequence[KernelModel], x: Table, run: Run) -> Outputs:
        return Outputs(np.array([_predicted(state, x, run) for state in states]))

    def details(self, state: KernelModel, labels: Sequence[Label]) -> Details:
        return {"penalty": state["penalty"], "centres": len(state["centres"])}

    def importance(self, state: KernelModel, measure: str, columns: int) -> Array:
        """Each column's share of the squared distance between rows."""
        return state["column_weights"]


def _pieces(columns: int) -> int:
    return min(_MOST_PIECES, _MOST_PIECES_IN_ALL // columns)


def _fit(sample: Sample, inputs: Inputs, settings: Settings, run: Run) -> KernelModel:
    rows, weights = _draw_centres(sample, settings["centres"], run.seed)
    present, mean, spread = None, 0.0, 1.0
    if sample.classes:
        present, y = present_classes(sample)
        priors = np.maximum(np.bincount(y, sample.row_weights) / len(y), 1e-12)
        targets = (y[rows, None] == np.arange(len(present))) - priors
    else:
        mean = float(np.average(sample.y, weights=sample.weights))
        spread = float(np.sqrt(np.average((sample.y - mean) ** 2, weights=sample.weights)))
        targets = (sample.y[rows, None] - mean) / (spread or 1)
    x, most = inputs.take(rows), pilot_rows(settings["centres"])
    splits = [
        Split(split.fit, split.held_out[:most])
        for split in validation_splits(sample.without_x().take(rows), run.seed, most // FOLDS)
    ]
    pilot = Pilot(x, targets.astype(np.float32), weights, splits, most, run)
    best = pilot.best(settings["penalty"])
    scales = pilot.pooled(best.scales)
    used = np.flatnonzero(scales)

    # With a split's rows first, the factor of all rows holds the factor of those.
    first = splits[0].fit
    order = np.r_[first, np.setdiff1d(np.arange(len(rows)), first)]
    points = x[:, used] * scales[used]
    factor = Cholesky(points[order], weights[order], best.penalty, run)

    calibration = None
    if sample.classes:
        held_out, scores = pilot.held_out, best.scores
        # The scales of a lone split never saw its held-out rows, so its full fit can be scored.
        if len(splits) == 1:
            kernel = Laplace(points[first])(points[held_out])
            scores = kernel @ factor.solve(pilot.targets[order], len(first))
        calibration = calibrate(scores, y[rows[held_out]], weights[held_out], priors)

    learned = scales if best.round else pilot.pooled(pilot.reweighted(best))
    shares = np.bincount(
        input_sources(inputs.coding), learned**2 * pilot.variances, len(sample.x.columns)
    )
    return KernelModel(
        coding=inputs.coding,
        used=used,
        scales=scales[used],
        centres=points[order],
        coefficients=factor.solve(pilot.targets[order]),
        penalty=best.penalty,
        column_weights=shares / (shares.sum() or 1),
        classes=sample.classes,
        present=present,
        calibration=calibration,
        mean=mean,
        spread=spread,
    )


def _draw_centres(sample: Sample, most: int, seed: int) -> tuple[Array, Array]:
    """Rows in a random order, and the weights with which they stand for all the rows.

    This is priority sampling, which favours heavy rows, and here rare classes too.
    """
    rng, weights = np.random.default_rng(seed), sample.row_weights
    favour = np.bincount(sample.y)[sample.y] ** -0.5 if sample.classes else np.ones(len(sample))
    priorities = weights * favour / (1 - rng.random(len(sample)))
    ranked = np.argsort(-priorities)
    threshold = priorities[ranked[most]] if len(sample) > most else 0.0
    rows = rng.permutation(np.sort(ranked[: min(most, np.count_nonzero(weights))]))
    weights = np.maximum(weights[rows], threshold / favour[rows])
    return rows, weights / weights.mean()


def _predicted(model: KernelModel, x: Table, run: Run) -> Array:
    # Sums in double precision keep a row's prediction free of the rows that come with it.
    laplace = Laplace(model["centres"].astype(np.float64))
    coefficients = model["coefficients"].astype(np.float64)

    def score(block: Table) -> Array:
        points = inputs_of(model["coding"], block)[:, model["used"]] * model["scales"]
        return laplace(points.astype(np.float64)) @ coefficients

    scores = np.concatenate(run.map(score, in_blocks(x, len(coefficients) + len(x.columns))))
    if model["calibration"] is None:
        return scores * model["spread"] + model["mean"]
    return class_shares(logits(model["calibration"], scores), model)


kernel_ridge = registered(KernelRidge())
