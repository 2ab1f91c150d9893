"""What acting on a model's scores would gain: its decision curve, and the price of each catch."""

import numpy as np
lazy from matplotlib.axes import Axes

from foldwise.arrays import Array
from foldwise.data.frames import Frame, to_user
from foldwise.display.document import Block, Columns, Grid, Result
from foldwise.evaluation.curve import Curve
from foldwise.evaluation.scored import Scored
from foldwise.metrics import average_precision
lazy from foldwise.display.plots import decisions

# An event is rare in under this share of the rows.
RARE = 0.1
_CAUGHT = (0.25, 0.5, 0.75, 0.9)
_THRESHOLDS = np.r_[np.arange(1, 10) / 1000, np.arange(1, 100) / 100]
_PRINTED = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7)


def prevalence(scored: Scored) -> float:
    return float(np.average(scored.truth.y == scored.truth.positive, weights=scored.truth.weights))


def _curve(scored: Scored, values: Array | None) -> Curve:
    assert values is not None
    return Curve.of(values[0], scored.truth.y == scored.truth.positive, scored.truth.weights)


class DecisionCurve(Result):
    """The net benefit of acting on the rows whose probability reaches a threshold.

    A threshold t says that a false alarm costs t / (1 - t) of what a catch gains. The net benefit
    is the catches less that cost, for each row (Vickers and Elkin 2006). Acting on none has 0.
    """

    def __init__(self, scored: Scored) -> None:
        curve = _curve(scored, scored.predictions.probability)
        places = np.searchsorted(-curve.cutoff, -_THRESHOLDS, "right") - 1
        odds, rows = _THRESHOLDS / (1 - _THRESHOLDS), curve.tp[-1] + curve.fp[-1]
        self._pandas = scored.pandas
        self.columns = {
            "threshold": _THRESHOLDS,
            "net_benefit": (curve.tp[places] - odds * curve.fp[places]) / rows,
            "act_on_all": (curve.tp[-1] - odds * curve.fp[-1]) / rows,
        }

    def table(self) -> Frame:
        """A row for each `threshold`: the model's `net_benefit`, and that of `act_on_all`."""
        return to_user(self.columns, self._pandas)

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """The model's net benefit, beside acting on every row and on none.

        Args:
            ax: The matplotlib axes to draw on. By default, new ones.
        """
        return decisions.net_benefit({"the model": self.columns}, ax)

    @property
    def verdict(self) -> str:
        """The longest run of thresholds at which the model is worth using."""
        ahead = self.columns["net_benefit"] > np.maximum(self.columns["act_on_all"], 0) + 1e-12
        if not ahead.any():
            return "At no threshold does the model beat both acting on every row and on none."
        runs = np.flatnonzero(np.diff(np.r_[False, ahead, False])).reshape(-1, 2)
        start, end = runs[np.diff(runs).argmax()]
        return (
            "The model beats both acting on every row and on none at thresholds from "
            f"{_THRESHOLDS[start]:g} to {_THRESHOLDS[end - 1]:g}."
        )

    def blocks(self) -> list[Block]:
        shown = np.isin(_THRESHOLDS, _PRINTED)
        columns: Columns = {name: values[shown].tolist() for name, values in self.columns.items()}
        return [self.verdict, Grid(columns)]


def is_rare_event(scored: Scored) -> bool:
    is_ranked = scored.truth.classes == 2 and scored.named and scored.predictions.score is not None
    return is_ranked and 0 < prevalence(scored) < RARE


def rare_event_blocks(scored: Scored) -> list[Block]:
    """For a rare event, where accuracy says little: what each share of it costs to catch."""
    if not is_rare_event(scored):
        return []
    curve, share = _curve(scored, scored.predictions.score), prevalence(scored)
    places = np.unique(np.searchsorted(curve.tpr, np.array(_CAUGHT) - 1e-12))
    columns = {
        "caught": [f"{rate:.0%}" for rate in curve.tpr[places]],
        "cutoff": curve.cutoff[places].tolist(),
        "false alarms for each catch": (curve.fp / np.maximum(curve.tp, 1e-300))[places].tolist(),
        "of the other rows": [f"{rate:.1%}" for rate in curve.fpr[places]],
    }
    label = scored.truth.labels[scored.truth.positive]
    return [
        f'"{label}" is rare, at {100 * share:.2g}% of the rows. Average precision is '
        f"{scored.value(average_precision):.3g}, where chance gives {share:.2g}. "
        "The price of a catch:",
        Grid(columns),
    ]
