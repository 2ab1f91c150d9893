"""What a model did on some rows, in counts or the target's own units, beside the baseline.

The report opens with these words, and the command ends with them.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.data.target import label_names
from foldwise.display.document import number
from foldwise.evaluation.confusion import Confusion
from foldwise.evaluation.curve import Curve
from foldwise.evaluation.evaluation import Evaluation
from foldwise.evaluation.scored import Scored
from foldwise.fitted.model import FittedModel
from foldwise.metrics.metric import METRICS
from foldwise.metrics.sums import quantiles

MOST = 0.8  # the share of the events that counts as catching most of them
_FEW_ROWS = 30


class Figure(NamedTuple):
    """A number to show large."""

    label: str
    value: str
    detail: str


class Answer(NamedTuple):
    headline: str
    figures: list[Figure]
    sentences: list[str]
    cautions: list[str]


class Mixup(NamedTuple):
    truth: str
    predicted: str
    rows: float


def count(rows: float) -> str:
    """With weights, it need not be whole."""
    return f"{rows:,.0f}" if rows == round(rows) or rows >= 100 else number(float(rows), 3)


def counted(rows: float, noun: str) -> str:
    return f"{count(rows)} {noun}{'s' * bool(rows != 1)}"


def percent(share: float, decimals: int = 0) -> str:
    """It is 0% or 100% only if it is so exactly."""
    while 0 < share < 1 and decimals < 6 and round(100 * share, decimals) in (0, 100):
        decimals += 1
    return f"{share:.{decimals}%}"


def amount(value: float) -> str:
    return number(float(value), 3)


def model_of(evaluation: Evaluation) -> FittedModel | None:
    return evaluation.model if isinstance(evaluation.model, FittedModel) else None


def has_event(scored: Scored) -> bool:
    """Whether one of two classes is the one to catch, and occurs."""
    truth = scored.truth
    return truth.classes == 2 and scored.named and bool((truth.y == truth.positive).any())


def event_of(scored: Scored) -> str:
    return label_names(scored.truth.labels)[scored.truth.positive]


def catches(confusion: Confusion, positive: int) -> tuple[float, float]:
    """How many events were caught, and how many false alarms were raised."""
    return confusion.counts[positive, positive], confusion.counts[1 - positive, positive]


def cutoff_curve(scored: Scored) -> Curve | None:
    """The counts at every cutoff, if there are probabilities to cut and both classes occur."""
    truth, probability = scored.truth, scored.predictions.probability
    if probability is None or not np.ptp(truth.y):
        return None
    return Curve.of(probability[0], truth.y == truth.positive, truth.weights)


def to_catch(share: float, curve: Curve) -> int:
    """The place of the highest cutoff that catches this share of the events."""
    return int(np.searchsorted(curve.tpr, share - 1e-12))


def mixups(confusion: Confusion) -> list[Mixup]:
    """Each kind of mistake that was made, the commonest first."""
    names, counts = label_names(confusion.labels), confusion.counts
    found = [Mixup(names[i], names[j], counts[i, j]) for i, j in np.argwhere(counts) if i != j]
    return sorted(found, key=lambda mixup: -mixup.rows)


def errors_of(scored: Scored) -> Array:
    """Positive where the prediction is too high."""
    return scored.predictions.response[0] - scored.truth.y


def cutoff_of(evaluation: Evaluation) -> float | None:
    """That of its model. With none at hand, the usual one if the labels bear it out."""
    if (probability := evaluation.scored.predictions.probability) is None:
        return None
    if evaluation.cutoff is not None:
        return evaluation.cutoff
    flagged = evaluation.scored.predictions.response == evaluation.scored.truth.positive
    return 0.5 if ((probability > 0.5) == flagged)[probability != 0.5].all() else None


def outcome(evaluation: Evaluation, target: str | None = None) -> Answer:
    """The `target`'s name is that which the evaluation's model has, if it has a model."""
    if model := model_of(evaluation):
        target = model.schema.target.name
    scored = evaluation.scored
    baseline = evaluation.baseline and replace(scored, predictions=evaluation.baseline)
    if has_event(scored):
        found = _of_event(evaluation, baseline, target)
    elif scored.truth.classes:
        found = _of_classes(evaluation, baseline)
    else:
        found = _of_numbers(evaluation, baseline, target)
    found.sentences.insert(0, _which_rows(evaluation))
    if model and model.track_record.remark:
        found.sentences.append(model.track_record.remark)
    if len(scored) < _FEW_ROWS:
        found.cautions.append(f"These figures rest on only {counted(len(scored), 'row')}.")
    return found


def _which_rows(evaluation: Evaluation) -> str:
    rows, weights = len(evaluation.scored), evaluation.scored.truth.weights
    which = {
        "test": f"{counted(rows, 'test row')}",
        "training": f"{counted(rows, 'row')}, of which the model has learned from some or all",
        "held-out": f"{counted(rows, 'prediction')}, each made by a fit that had not seen its row",
    }[evaluation.kind]
    if evaluation.kind == "test" and evaluation.model is not None:
        which += " that the model did not learn from"
    return f"That is on {which}." + " Each row counts as its weight." * (weights is not None)


def _right(evaluation: Evaluation, baseline: Scored | None) -> Figure:
    accuracy = METRICS["accuracy"]
    beside = f"the baseline: {percent(baseline.value(accuracy), 1)}" if baseline else "of all rows"
    return Figure("Right answers", percent(evaluation.scored.value(accuracy), 1), beside)


def _plain_answer(baseline: Scored | None) -> list[str]:
    if baseline is None:
        return []
    answers, labels = baseline.predictions.response[0], baseline.truth.labels
    answer = "the commonest class" if labels else "the mean"
    if not np.ptp(answers):
        only = f'"{label_names(labels)[int(answers[0])]}"' if labels else amount(answers[0])
        answer += f", {only}"
    return [f"The baseline ignores every column and always answers {answer}."]


def _of_event(evaluation: Evaluation, baseline: Scored | None, target: str | None) -> Answer:
    scored, confusion = evaluation.scored, evaluation.confusion
    event, positive = event_of(scored), scored.truth.positive
    caught, alarms = catches(confusion, positive)
    events, others = confusion.counts.sum(1)[[positive, 1 - positive]]
    rows = counted(events, "row")
    which = f'{rows} where "{target}" is "{event}"' if target else f'{rows} of "{event}"'
    headline = (
        f"Of {which}, the model catches {count(caught)} and misses {count(events - caught)}, "
        f"with {counted(alarms, 'false alarm')}."
    )
    beside = ""
    if baseline:
        beside = f"; the baseline: {count(catches(Confusion(baseline), positive)[0])}"
    figures = [
        Figure("Caught", percent(caught / events), f"{count(caught)} of {count(events)}{beside}"),
        Figure("False alarms", count(alarms), f"among {counted(others, 'other row')}"),
        _right(evaluation, baseline),
    ]
    curve, share = cutoff_curve(scored), confusion["sensitivity"]
    sentences = []
    if (cutoff := cutoff_of(evaluation)) is not None:
        sentences.append(
            f'It flags a row when it puts the probability of "{event}" above a cutoff of '
            f"{amount(cutoff)}."
        )
    if flagged := caught + alarms:
        sentences.append(f'Of the rows flagged, {percent(caught / flagged)} are truly "{event}".')
    if not math.isnan(share.low):
        sentences.append(
            f"In more rows like these it should catch {percent(share.low)} to "
            f"{percent(share.high)}."
        )
    cautions = []
    if caught < events / 2:
        cautions.append(f'The model misses most of the "{event}" rows.')
        if curve is not None:
            place = to_catch(MOST, curve)
            cautions[-1] += (
                f" A cutoff of {amount(curve.cutoff[place])} would catch {count(curve.tp[place])} "
                f"of them, with {counted(curve.fp[place], 'false alarm')}."
            )
    return Answer(headline, figures, [*sentences, *_plain_answer(baseline)], cautions)


def _of_classes(evaluation: Evaluation, baseline: Scored | None) -> Answer:
    confusion = evaluation.confusion
    names, counts = label_names(confusion.labels), confusion.counts
    right, totals = counts.diagonal(), counts.sum(1)
    headline = (
        f"The model picks the right one of {len(names):,} classes for "
        f"{count(float(right.sum()))} of {counted(float(totals.sum()), 'row')}."
    )
    worst = min(np.flatnonzero(totals), key=lambda k: right[k] / totals[k])
    figures, sentences = [_right(evaluation, baseline)], []
    if mistakes := mixups(confusion):
        detail = f'"{names[worst]}": {count(right[worst])} of {count(totals[worst])} right'
        figures.append(Figure("Hardest class", percent(right[worst] / totals[worst]), detail))
        sentences.append(
            f'Its commonest mistake is to take "{mistakes[0].truth}" for '
            f'"{mistakes[0].predicted}", in {counted(mistakes[0].rows, "row")}.'
        )
    cautions = []
    if never := int(((right == 0) & (totals > 0)).sum()):
        cautions.append(f"The model gets no row right in {never:,} of the {len(names):,} classes.")
    return Answer(headline, figures, [*sentences, *_plain_answer(baseline)], cautions)


def _of_numbers(evaluation: Evaluation, baseline: Scored | None, target: str | None) -> Answer:
    scored, mae = evaluation.scored, METRICS["mae"]
    weights, usual = scored.truth.weights, amount(scored.value(mae))
    shares = np.array([0.5, 0.9])
    half, most = map(amount, quantiles(abs(errors_of(scored)), shares, weights))
    low, high = map(amount, quantiles(scored.truth.y, np.array([0.05, 0.95]), weights))
    subject = f'Predictions of "{target}"' if target else "The predictions"
    beside = f"the baseline: {amount(baseline.value(mae))}" if baseline else "too high or too low"
    figures = [
        Figure("Average error", usual, beside),
        Figure("Half are within", half, "of the true value"),
        Figure("9 in 10 are within", most, "of the true value"),
    ]
    sentences = [f"For scale, 9 in 10 true values lie from {low} to {high}."]
    headline = f"{subject} are off by {usual} on average."
    return Answer(headline, figures, [*sentences, *_plain_answer(baseline)], evaluation.outliers())
