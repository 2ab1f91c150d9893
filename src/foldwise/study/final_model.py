"""From a study's candidate to the model to use: its fit, and what its held-out rows taught."""

import warnings
from dataclasses import replace

from foldwise.data.dataset import Dataset
from foldwise.engine.parallel.budget import WorkersLike
from foldwise.errors import FoldwiseWarning
from foldwise.evaluation.calibration import CalibrationMethod
from foldwise.evaluation.decision import CutoffLike
from foldwise.fitted.decided import Decided
from foldwise.fitted.model import FittedModel, as_model
from foldwise.results.candidate import Candidate
from foldwise.search.automatic import AutomaticSearch
from foldwise.search.rules import best
from foldwise.study.held_out import HeldOut
from foldwise.study.procedure import Tuned


def final_model(
    chosen: Candidate,
    tuned: Tuned,
    held_out: HeldOut,
    data: Dataset,
    *,
    cutoff: CutoffLike | None,
    calibrate: CalibrationMethod | None,
    workers: WorkersLike,
) -> FittedModel:
    decision = held_out.decision(chosen, calibrate or _usual_calibration(chosen, tuned), cutoff)
    predictor = tuned.fit(chosen.recipe, workers)
    if decision is not None:
        predictor = Decided(predictor, decision.calibration, decision.cutoff)
    return replace(
        as_model(chosen.model, chosen.params, predictor, data, tuned.results.seed, workers),
        metrics=tuned.results.metrics,
        expected=held_out.expected(chosen, predictor),
        track_record=held_out.track_record(chosen, decision),
    )


def _usual_calibration(chosen: Candidate, tuned: Tuned) -> CalibrationMethod | None:
    """A ranking metric can pick a fit that is too timid, and "auto" promises probabilities."""
    results = tuned.results
    by_rank = results.metrics[0].needs == "score" and results.sample.classes == 2
    won_alone = not chosen.recipe.members and chosen.id == best(results).id
    return "sigmoid" if by_rank and won_alone and tuned.search == AutomaticSearch.name else None


def warn_if_replaced(candidate: Candidate, tuned_by: str) -> None:
    release = tuple(int(number) for number in tuned_by.split(".")[:2])
    for component in candidate.recipe.components:
        if component.replaced_in > release:
            warnings.warn(
                f"The algorithm of {component.name} has changed since foldwise {tuned_by} tuned "
                "this study, so the study's scores are not this model's. Tune again.",
                FoldwiseWarning,
                stacklevel=3,
            )
