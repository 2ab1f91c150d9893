"""Enter the ensemble in a study, scored so that no row has a say in its own blend.

The scored rows are dealt into lots. Each lot is predicted by a blend whose members, weights and
calibration were all chosen on other lots: with a time, on earlier ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.data.strata import Units, start_times
from foldwise.display.naming import setting
from foldwise.engine.engine import Engine
from foldwise.ensemble.blend import Calibration, blend, blended, log_shares
from foldwise.ensemble.weights import choose_calibration, choose_weights, fits_of, losses_of
from foldwise.metrics.predictions import Predictions
from foldwise.pipeline.recipe import Recipe
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results
from foldwise.seeds import Stream, generator

MOST_MEMBERS = 10
_MOST_LOTS = 10


class Mixture(NamedTuple):
    members: list[Candidate]
    weights: Array
    calibration: Calibration = Calibration()


def add_ensemble(engine: Engine, averaged: bool = False) -> str | None:
    """Add the candidate `"ensemble"`, with no fit; or else return why it is left out."""
    results = engine.results
    candidates = [c for c in results.finished() if _can_be_blended(results, c)]
    lots = lots_of(results)
    if obstacle := _obstacle(results, candidates, lots):
        return f"Left out the ensemble: {obstacle}."
    chooser = _Chooser(results, candidates, lots)
    parts, in_time = [], results.sample.time is not None
    for lot in range(chooser.lot_count):
        others = np.arange(lot) if in_time else np.delete(np.arange(chooser.lot_count), lot)
        parts.append(chooser.predict(chooser.choose(others), lots == lot))
    places = np.argsort(np.argsort(lots, kind="stable"))
    recipe = _recipe(chooser.choose(np.arange(chooser.lot_count)), averaged)
    entered = results.add(blend.name, {"members": len(recipe.members)}, recipe)
    engine.supply(entered, Predictions.join(parts, axis=1).rows(places))
    return None


def favour_ensemble(results: Results) -> None:
    """Let the ensemble win unless a single model is ahead of it by more than chance.

    The top single score is the luckiest of dozens, and the ensemble's own had no such luck.
    """
    singles = [candidate for candidate in results.finished() if not candidate.recipe.members]
    for ensemble in results.finished(blend.name):
        own_error = results.standard_error(ensemble)
        error_of_gap = results.standard_error(ensemble, minus=max(singles, key=results.merit))
        results.head_starts[ensemble.id] = float(np.nan_to_num([own_error, 2 * error_of_gap]).max())


def lots_of(results: Results) -> Array:
    """A lot for each scored row. A row's repeats, and the rows of one group, are in one lot."""
    sample, resamples = results.sample, results.resamples
    rows = resamples.scored_rows
    if sample.time is not None:
        starts = start_times(sample)[rows]
        lots = np.searchsorted(np.sort(starts), starts) * _MOST_LOTS // len(rows)
    elif resamples.is_partition and len(resamples) <= _MOST_LOTS:
        # One blend then predicts the whole of a fold, as one fit does.
        lots = np.repeat(np.arange(len(resamples)), [len(s.held_out) for s in resamples])
    else:
        distinct, places = np.unique(rows, return_inverse=True)
        units = Units(sample.without_x().take(distinct))
        lots = units.deal(min(len(units), 5), generator(results.seed, Stream.LOTS))[places]
    return np.unique(lots, return_inverse=True)[1]


def _can_be_blended(results: Results, candidate: Candidate) -> bool:
    cell = next(iter(results.cells(candidate).values()))
    return not results.sample.classes or cell.batches[0].probability is not None


def _obstacle(results: Results, candidates: Sequence[Candidate], lots: Array) -> str | None:
    resamples = results.resamples
    if resamples.apparent or resamples.out_of_bag:
        return f"{resamples.name} score the training rows, which would have chosen its weights"
    if len(candidates) < 2:
        return "it needs two candidates" + " that give probabilities" * (results.sample.classes > 0)
    if not lots.any():
        return "the held-out rows are all of one group or time, and none could check its weights"
    return None


class _Chooser:
    """Chooses blends on some of the lots."""

    def __init__(self, results: Results, candidates: Sequence[Candidate], lots: Array) -> None:
        rows = results.resamples.scored_rows
        self.lot_count = int(lots.max()) + 1
        self._results, self._candidates, self._lot_of_row = results, candidates, lots
        self._truth = results.truth.rows(rows)
        self._row_weights = results.sample.row_weights[rows]
        self._losses = np.array([self._losses_by_lot(candidate) for candidate in candidates])

    def choose(self, lots: Array) -> Mixture:
        rows = np.flatnonzero(np.isin(self._lot_of_row, lots))
        if not self._row_weights[rows].any():
            return self._unseen_choice()
        members = self._shortlist(self._losses[:, lots].sum(1))
        truth, row_weights = self._truth.rows(rows), self._row_weights[rows]
        predictions = self._results.predictions(members).rows(rows)
        weights = choose_weights(fits_of(truth, predictions), row_weights, truth.classes)
        calibration = Calibration()
        if predictions.probability is not None:
            logs = log_shares(predictions.probability, weights, truth.positive)
            calibration = choose_calibration(logs, truth.y, row_weights)
        used = [i for i in np.argsort(-weights, kind="stable") if weights[i]]
        return Mixture([members[i] for i in used], weights[used], calibration)

    def predict(self, mixture: Mixture, rows: Array) -> Predictions:
        members = self._results.predictions(mixture.members).rows(rows)
        return blended(members, mixture.weights, mixture.calibration, self._truth.positive)

    def _losses_by_lot(self, candidate: Candidate) -> Array:
        [fits] = fits_of(self._truth, self._results.predictions([candidate]))
        losses = losses_of(fits, self._truth.classes)
        return np.bincount(self._lot_of_row, self._row_weights * losses)

    def _shortlist(self, losses: Array) -> list[Candidate]:
        """Each model's best, and then the best of each other fit: they are the least alike."""
        ranked = [self._candidates[i] for i in np.argsort(losses, kind="stable")]
        by_model = {c.model: c for c in reversed(ranked)}
        by_fit = {c.recipe.sharing_key: c for c in reversed(ranked)}
        listed = [c for c in ranked if by_model[c.model] is c]
        listed += [c for c in ranked if by_fit[c.recipe.sharing_key] is c and c not in listed]
        return (listed if len(listed) > 1 else ranked)[:MOST_MEMBERS]

    def _unseen_choice(self) -> Mixture:
        """Before any row has been scored: each model's last candidate, with equal weights."""
        members = list({c.model: c for c in self._candidates}.values())
        return Mixture(members, np.full(len(members), 1 / len(members)))


def _recipe(mixture: Mixture, averaged: bool) -> Recipe:
    model = blend.choose(
        weights=tuple(mixture.weights.tolist()),
        sharpness=mixture.calibration.sharpness,
        offsets=mixture.calibration.offsets,
        names=tuple((member.model, setting(member.params)) for member in mixture.members),
        averaged=averaged,
    )
    return Recipe(model, members=tuple(member.recipe for member in mixture.members))
