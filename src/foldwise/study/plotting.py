"""From a study's results to the arrays that its plots draw."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from foldwise.arrays import Array
from foldwise.display.plots import tuning
from foldwise.display.plots.style import panels
from foldwise.errors import FoldwiseError, listing
from foldwise.results.results import Results
from foldwise.search.racing import stages_of
from foldwise.search.rules import best


def plot_study(
    results: Results,
    kind: str,
    model: str | None,
    place: int,
    baseline: Callable[[], float],
    ax: Axes | None,
) -> Axes | Array:
    """Without `model` or `ax`, tuning curves get a panel for each model that was tuned."""
    metric, winner = results.metrics[place], best(results, model)
    if kind == "race":
        if not results.has_spread(place):
            raise FoldwiseError(
                'The "race" plot needs a score for each of several splits. Use "ranked".'
            )
        runners = [
            c
            for c in results.candidates
            if model in (None, c.model) and results.status(c) != "failed"
        ]
        order = [split.id for stage in stages_of(results) for split in stage]
        scores = np.array([results.outcome(c).scores[order, place] for c in runners])
        return tuning.race(scores, runners.index(winner), metric.name, ax)
    tops = {best(results, name).id for name in {c.model for c in results.finished(model)}}
    by_model: dict[str, list[tuning.Point]] = {}
    for c in results.finished(model):
        value = float(results.outcome(c).values[place])
        error = results.standard_error(c, metric=place)
        by_model.setdefault(c.model, []).append(
            tuning.Point(c.model, c.params, value, error, c.id in tops)
        )
    tuned = [points for points in by_model.values() if tuning.varying(points)]
    # The winner may have no parameter to draw, as the ensemble has none. Then the next best has.
    best_first = sorted(tuned, key=lambda own: -results.merit(best(results, own[0].model)))
    if kind == "map":
        mapped = [points for points in best_first if len(tuning.varying(points)) > 1]
        if not mapped:
            raise FoldwiseError(
                f"A map needs two parameters that vary, and {listing(by_model)} "
                f'{"has" if len(by_model) == 1 else "have"} fewer. Plot "tuning" or "ranked".'
            )
        return tuning.two_parameters(mapped[0], metric.name, metric.sign > 0, ax)
    if kind == "ranked" or (not tuned and len(by_model) > 1):
        return tuning.ranked(
            [p for points in by_model.values() for p in points],
            metric.name,
            metric.sign > 0,
            baseline(),
            ax,
        )
    if len(tuned) < 2 or ax is not None:
        return tuning.curve(best_first[0] if tuned else by_model[winner.model], metric.name, ax)
    grid = panels(len(tuned), 2, (4.8, 3.3))
    for points, panel in zip(tuned, grid, strict=True):
        tuning.curve(points, metric.name, panel)
    tuning.name_panels(grid, [points[0].model for points in tuned])
    return grid
