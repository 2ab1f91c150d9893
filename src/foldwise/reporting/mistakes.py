"""Where a model is wrong."""

from functools import partial

import numpy as np

from foldwise.arrays import Array
from foldwise.data.dataset import Dataset
from foldwise.data.target import label_names
from foldwise.display.document import Grid, Heading, Values
from foldwise.display.plots import diagnostics
from foldwise.evaluation.calibration import calibration_columns
from foldwise.evaluation.confusion import Confusion
from foldwise.evaluation.curve import Curve
from foldwise.evaluation.evaluation import Evaluation
from foldwise.evaluation.scored import Scored
from foldwise.evaluation.subgroups import Subgroups
from foldwise.fitted.conformal import Ranges
from foldwise.fitted.model import FittedModel
from foldwise.metrics.metric import METRICS
from foldwise.metrics.sums import quantiles
from foldwise.reporting import outcomes
from foldwise.reporting.layout import Part, Plot
from foldwise.reporting.outcomes import amount, count, counted, percent

_MOST_IN_A_MATRIX, _MOST_MIXUPS, _MOST_CLASSES, _MOST_FOR_A_CLASS = 4, 10, 100, 12
_TARGETS = (0.5, outcomes.MOST, 0.95)
_BINS, _BANDS, _FEWEST_IN_A_BAND = 10, 5, 5
# Probabilities that are this far out on average are worth a warning.
_NOTICEABLE = 0.05
_LEVEL, _SOME_ROWS = 0.9, 200


def of(evaluation: Evaluation) -> list[Part]:
    if outcomes.has_event(evaluation.scored):
        return _of_event(evaluation)
    if evaluation.scored.truth.classes:
        return of_classes(evaluation.confusion)
    return _of_numbers(evaluation)


def _of_event(evaluation: Evaluation) -> list[Part]:
    scored, confusion = evaluation.scored, evaluation.confusion
    parts: list[Part] = [
        "The rows, by their true class and the model's answer:",
        confusion.matrix(),
    ]
    if (curve := outcomes.cutoff_curve(scored)) is None:
        return parts
    caught, alarms = outcomes.catches(confusion, scored.truth.positive)
    place = outcomes.to_catch(outcomes.MOST, curve)
    trade_off = Plot(
        finding=f'To catch {percent(outcomes.MOST)} of the "{outcomes.event_of(scored)}" rows '
        f"takes {counted(curve.fp[place], 'false alarm')}.",
        alternative="The rows caught against the false alarms, at every cutoff. The cutoff in use "
        f"catches {count(caught)}, with {counted(alarms, 'false alarm')}.",
        draw=partial(diagnostics.trade_off, curve.fp, curve.tp, (alarms, caught)),
    )
    return [
        *parts,
        *(evaluation.rare_event[:1] or ["Other cutoffs would trade misses for false alarms:"]),
        _cutoffs(curve, evaluation),
        trade_off,
        _calibration(evaluation),
    ]


def _cutoffs(curve: Curve, evaluation: Evaluation) -> Grid:
    """The cutoff in use, among those that catch some round shares of the events."""
    in_use = outcomes.catches(evaluation.confusion, evaluation.scored.truth.positive)
    places = (outcomes.to_catch(share, curve) for share in _TARGETS)
    rows = {(curve.tp[place], curve.fp[place]): amount(curve.cutoff[place]) for place in places}
    cutoff = outcomes.cutoff_of(evaluation)
    rows[in_use] = "in use" if cutoff is None else f"{amount(cutoff)}, in use"
    order = sorted(rows)
    caught, alarms = np.array(order).T
    columns: dict[str, Values] = {
        "cutoff": [rows[row] for row in order],
        "caught": _counts(caught),
        "missed": _counts(curve.tp[-1] - caught),
        "false alarms": _counts(alarms),
    }
    return Grid(columns, marked=order.index(in_use))


def _counts(rows: Array) -> Values:
    return (
        [int(value) for value in rows] if (rows == rows.round()).all() else list(map(float, rows))
    )


def _calibration(evaluation: Evaluation) -> Plot:
    bins = calibration_columns(evaluation.scored, _BINS)
    predicted, observed = bins["predicted"], bins["observed"]
    gap = np.average(abs(predicted - observed), weights=bins["rows"])
    finding = "The probabilities are close to what happened."
    if faults := evaluation.calibration_faults:
        finding = f"The probabilities are {faults}: do not take them at face value."
    elif gap >= _NOTICEABLE:
        finding = f"The probabilities are off by {gap:.2f} on average, which may be chance."
    pairs = (f"{one:.2f} and {other:.2f}" for one, other in zip(predicted, observed, strict=True))
    return Plot(
        finding=finding,
        alternative="For groups of rows, the predicted probability and the share that were "
        f'"{outcomes.event_of(evaluation.scored)}": {"; ".join(pairs)}.',
        draw=partial(diagnostics.calibration, {evaluation.name: bins}),
    )


def of_classes(confusion: Confusion) -> list[Part]:
    """The worst confusions, and then every count."""
    if not (mixups := outcomes.mixups(confusion)):
        return ["The model gets every row right."]
    worst = mixups[:_MOST_MIXUPS]
    columns: dict[str, Values] = {
        "true class": [mixup.truth for mixup in worst],
        "taken for": [mixup.predicted for mixup in worst],
        "rows": _counts(np.array([mixup.rows for mixup in worst])),
    }
    parts: list[Part] = ["The commonest mistakes:", Grid(columns)]
    if len(confusion.labels) <= _MOST_IN_A_MATRIX:
        return [*parts, "The rows, by their true class and the model's answer:", confusion.matrix()]
    names, counts = label_names(confusion.labels), confusion.counts
    right, totals = counts.diagonal(), counts.sum(1)
    order = sorted(np.flatnonzero(totals), key=lambda k: right[k] / totals[k])[:_MOST_CLASSES]
    columns = {
        "true class": [names[k] for k in order],
        "rows": _counts(totals[order]),
        "right": _counts(right[order]),
        "taken for": [_taken_for([m for m in mixups if m.truth == names[k]]) for k in order],
    }
    which = "Each class" if len(names) <= _MOST_CLASSES else f"{len(order)} of the classes"
    return [*parts, f"{which}, the hardest first:", Grid(columns)]


def _taken_for(mixups: list[outcomes.Mixup]) -> str:
    named = [
        f"{mixup.predicted}\N{NO-BREAK SPACE}({count(mixup.rows)})"
        for mixup in mixups[:_MOST_FOR_A_CLASS]
    ]
    if rest := sum(mixup.rows for mixup in mixups[_MOST_FOR_A_CLASS:]):
        named.append(f"others ({count(rest)})")
    return ", ".join(named)


def of_subgroups(subgroups: Subgroups) -> list[Part]:
    scores = Plot(
        finding=subgroups.verdict,
        alternative=f'The score of each value of "{subgroups.by}", as in the table that follows.',
        draw=subgroups.plot,
        names=len(subgroups.counts),
        keys=["all rows"],
    )
    return [Heading(f'By "{subgroups.by}"'), scores, *subgroups.blocks()[:-1]]


def _of_numbers(evaluation: Evaluation) -> list[Part]:
    scored = evaluation.scored
    truth, errors = scored.truth, outcomes.errors_of(scored)
    explained, lean = scored.value(METRICS["r2"]), np.average(errors, weights=truth.weights)
    finding = "The predictions are no closer than the mean of these rows is."
    if explained > 0:
        finding = f"The predictions account for {percent(explained)} of the variation."
    worst = int(abs(errors).argmax())
    observed = Plot(
        finding=finding,
        alternative=f"True against predicted values, for {counted(len(scored), 'row')}. The "
        f"worst is {amount(truth.y[worst])}, predicted as "
        f"{amount(scored.predictions.response[0, worst])}.",
        draw=partial(evaluation.plot, "observed"),
    )
    side = "high" if lean > 0 else "low"
    residuals = Plot(
        finding=f"On average, predictions are {amount(abs(lean))} too {side}.",
        alternative=f"Errors against predicted values. They run from {amount(-errors.max())} to "
        f"{amount(-errors.min())}.",
        draw=partial(evaluation.plot, "residuals"),
    )
    largest = evaluation.influential(_BANDS)
    misses = {name: largest[name].to_list() for name in ("row", "truth", "predicted")}
    return [
        observed,
        residuals,
        *_by_size(scored),
        "The largest misses. The first row of the table is row 0.",
        Grid(misses),
    ]


def ranges(model: FittedModel, data: Dataset) -> list[Part]:
    """How wide its prediction intervals are on some of these rows, if it can give any."""
    conformal = model.track_record.conformal
    if not isinstance(conformal, Ranges) or conformal.highest_level < _LEVEL:
        return []
    x = model.encode(data.rows(np.unique(np.linspace(0, len(data) - 1, _SOME_ROWS).astype(int))))
    ends = conformal.columns(x, model.predictions(x), _LEVEL, ())
    widths = (ends["high"] - ends["low"]).to_numpy()
    narrow, usual, wide = map(amount, np.quantile(widths, [0.1, 0.5, 0.9]))
    varying = "" if narrow == wide else f", from {narrow} for surer rows to {wide} for less sure"
    return [
        f"With each prediction, the model can give a range that should hold the true value in "
        f"{percent(_LEVEL)} of new rows. Such a range is usually about {usual} wide{varying}."
    ]


def _by_size(scored: Scored) -> list[Part]:
    """The average error in each fifth of the predictions."""
    predicted, weights = scored.predictions.response[0], scored.truth.weights
    if len(scored) < _BANDS * _FEWEST_IN_A_BAND or not np.ptp(predicted):
        return []
    edges = quantiles(predicted, np.arange(1, _BANDS) / _BANDS, weights)
    band, sizes = np.searchsorted(edges, predicted), abs(outcomes.errors_of(scored))
    bands = [np.flatnonzero(band == k) for k in np.unique(band)]
    columns: dict[str, Values] = {
        "predicted": [
            f"{amount(predicted[rows].min())} to {amount(predicted[rows].max())}" for rows in bands
        ],
        "rows": [len(rows) for rows in bands],
        "average error": [
            float(np.average(sizes[rows], weights=None if weights is None else weights[rows]))
            for rows in bands
        ],
    }
    return ["The error, by the size of the prediction:", Grid(columns)]
