"""From a model's probabilities to its answers: a calibration, then a cutoff."""

from dataclasses import replace
from numbers import Real
from typing import TypeAlias, TypedDict

from foldwise.errors import FoldwiseError
from foldwise.evaluation import calibration
from foldwise.evaluation.calibration import CalibrationMap, CalibrationMethod
from foldwise.evaluation.cutoffs import CutoffMethod, labelled_at
from foldwise.evaluation.roc import Roc
from foldwise.evaluation.scored import Scored
from foldwise.metrics.arguments import require_positive
from foldwise.metrics.predictions import Predictions, Truth


class CutoffOptions(TypedDict, total=False):
    """The arguments of `Roc.best_cutoff`."""

    method: CutoffMethod
    cost: float
    prevalence: float
    sensitivity: float


# A probability, or how to choose one.
CutoffLike: TypeAlias = float | CutoffMethod | CutoffOptions


def learn_decision(
    held_out: Scored, calibrate: CalibrationMethod | None, cutoff: CutoffLike | None
) -> tuple[list[CalibrationMap], float | None]:
    """The calibration's maps, and the cutoff on the calibrated scale."""
    probability, truth = held_out.predictions.probability, held_out.truth
    if probability is None:
        raise FoldwiseError(
            "A cutoff or calibration needs probabilities, and this model gives none. "
            "Choose another model."
        )
    maps = [] if calibrate is None else calibration.learn(calibrate, truth, probability[0])
    if cutoff is None:
        return maps, None
    calibrated = decided(held_out.predictions, truth, maps, None)
    return maps, _cutoff(cutoff, replace(held_out, predictions=calibrated))


def _cutoff(wanted: CutoffLike, scored: Scored) -> float:
    if scored.truth.classes != 2:
        raise FoldwiseError("A cutoff needs two classes. Leave out cutoff=.")
    require_positive("A cutoff", scored.truth.labels, scored.named)
    if isinstance(wanted, Real | float | int):
        if not 0 <= float(wanted) <= 1:
            raise FoldwiseError(f"A cutoff is a probability from 0 to 1, not {wanted}.")
        return float(wanted)
    options = wanted if isinstance(wanted, dict) else CutoffOptions(method=wanted)
    best = Roc(scored).best_cutoff(**options)
    by_chance = best.sensitivity.value + best.specificity.value <= 1 + 1e-12
    if by_chance and options.keys() <= {"method"}:
        raise FoldwiseError(
            "No cutoff is better than another: on held-out rows, this model's probabilities do "
            "not tell the classes apart. Leave out cutoff=, or give it a number."
        )
    # A cost or a sensitivity can call for every row, or for none.
    return min(max(best.threshold, 0.0), 1.0)


def decided(
    predictions: Predictions, truth: Truth, maps: list[CalibrationMap], cutoff: float | None
) -> Predictions:
    """Predictions after calibration, then with the labels that a cutoff gives."""
    probability = predictions.probability
    if probability is None or (not maps and cutoff is None):
        return predictions
    if maps:
        probability = calibration.apply(maps, probability)
        predictions = predictions._replace(score=probability, probability=probability)
    if truth.classes > 2:
        return predictions._replace(response=probability.argmax(-1))
    return labelled_at(0.5 if cutoff is None else cutoff, predictions, probability, truth)
