"""A study's splits, candidates and results as arrays and JSON."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.components import Choice, Parameter
from foldwise.data.sample import Sample
from foldwise.errors import FoldwiseError
from foldwise.folds.splits import Resamples, Split
from foldwise.io.bounds import require, within
from foldwise.metrics.metric import METRICS, Metric
from foldwise.metrics.predictions import Predictions
from foldwise.models.family import Family
from foldwise.persistence import parts
from foldwise.persistence.parts import Saved
from foldwise.pipeline.recipe import Recipe
from foldwise.results.candidate import Candidate, Cell, Outcome
from foldwise.results.results import Results
from foldwise.search.rules import declared_cost


def _joined(arrays: Sequence[Array]) -> Saved:
    """Many small arrays as one, since leave-one-out has a split for each row."""
    sizes = np.array([len(array) for array in arrays], np.int64)
    return {"sizes": sizes, "rows": np.concatenate([np.empty(0, np.int64), *arrays])}


def _parted(saved: Saved, rows: int) -> list[Array]:
    require(within(saved["rows"], 0, rows), "a split's row")
    return np.split(saved["rows"], np.cumsum(saved["sizes"])[:-1])


def save_resamples(resamples: Resamples) -> Saved:
    splits = resamples.splits
    return parts.attributes(resamples) | {
        "splits": {
            "repeats": np.array([split.repeat for split in splits]),
            "held_out": _joined([split.held_out for split in splits]),
            # No rows stands for all those not held out.
            "fitted": _joined([s.held_out[:0] if s.fitted is None else s.fitted for s in splits]),
            "also_scored": [
                _joined(rows) for rows in zip(*(s.also_scored for s in splits), strict=True)
            ],
        }
    }


def load_resamples(saved: Saved) -> Resamples:
    own = saved["splits"]
    sets = [own["held_out"], own["fitted"], *own["also_scored"]]
    columns = zip(own["repeats"].tolist(), *(_parted(s, saved["rows"]) for s in sets), strict=True)
    splits = tuple(
        Split(i, repeat, held_out, fitted if len(fitted) else None, tuple(also))
        for i, (repeat, held_out, fitted, *also) in enumerate(columns)
    )
    return replace(Resamples(**saved), splits=splits)


@dataclass(frozen=True)
class _Unsaved:
    """Stands for the function of a user's own metric."""

    name: str

    def __call__(self, *_: Any) -> Array:
        raise FoldwiseError(
            f'This needs the function of the metric "{self.name}", and a saved study holds no '
            "code. Pass it: fw.load(path, metrics=[...])."
        )


def save_metric(metric: Metric) -> Any:
    return metric.name if metric.builtin else parts.attributes(metric) | {"function": None}


def load_metric(saved: Any, given: dict[str, Metric]) -> Metric:
    if isinstance(saved, str):
        return METRICS[saved]
    return given.get(saved["name"]) or Metric(**saved | {"function": _Unsaved(saved["name"])})


class Unavailable(Family):
    """Stands for a recipe that could not be saved or opened. Its results still can."""

    def __init__(self, name: str, saved: Saved, reason: str) -> None:
        self.name, self.saved, self.reason = name, saved, reason

    def parameter(self, name: str) -> Parameter:
        return Parameter(name, None, "any", simpler=self.saved["simpler"].get(name))

    def cost(self, settings: Settings, rows: int, columns: int) -> float:
        return float(self.saved["cost"])

    def accept(self, sample: Sample) -> None:
        raise FoldwiseError(f"This candidate cannot be fitted from the saved study. {self.reason}")


def _save_recipe(results: Results, candidate: Candidate) -> Saved:
    choices = (*candidate.recipe.steps, candidate.recipe.model)
    if isinstance(stand_in := choices[-1].component, Unavailable):
        return stand_in.saved
    named = {f"{i}.{k}": (c, k) for i, c in enumerate(choices) for k in c.settings}
    saved = {
        "cost": declared_cost(results, candidate),
        "settings": parts.save_params({name: c.settings[k] for name, (c, k) in named.items()}),
        "simpler": {name: c.component.parameter(k).simpler for name, (c, k) in named.items()},
    }
    try:
        return saved | {"choices": list(map(parts.save_choice, choices))}
    except FoldwiseError as error:
        return saved | {"reason": str(error)}


def _load_recipe(saved: Saved, name: str, trusted: Collection[str]) -> Recipe:
    reason = saved.get("reason")
    if reason is None:
        try:
            *steps, model = (parts.load_choice(choice, trusted) for choice in saved["choices"])
            return Recipe(model, tuple(steps))
        except FoldwiseError as error:
            reason = str(error)
    return Recipe(Choice(Unavailable(name, saved, reason), parts.load_params(saved["settings"])))


def save_candidate(results: Results, candidate: Candidate) -> Saved:
    cells = results.cells(candidate)
    scored = [results.resamples.splits[i] for i in sorted(cells) if i < len(results.resamples)]
    scored = [split for split in scored if not cells[split.id].failure]
    from_rows = not results.resamples.has_spread or bool(results.pooled)
    measured = results.status(candidate) == "ok" and from_rows
    metrics = range(len(results.metrics) * measured)
    return {
        "model": candidate.model,
        "params": parts.save_params(candidate.params),
        "recipe": _save_recipe(results, candidate),
        "dropped": candidate.id in results.dropped,
        "outcome": parts.attributes(results.outcome(candidate)),
        "errors": [results.standard_error(candidate, metric=j) for j in metrics],
        "failures": {i: cell.failure for i, cell in cells.items() if cell.failure},
        "splits": np.array([split.id for split in scored], np.int64),
        "predictions": list(results.predictions([candidate], scored)) if scored else None,
    }


def load_candidate(results: Results, saved: Saved, trusted: Collection[str]) -> None:
    recipe = _load_recipe(saved["recipe"], f"candidate {len(results.candidates)}", trusted)
    cells = {split: Cell(cause) for split, cause in saved["failures"].items()}
    if saved["predictions"] is not None:
        whole, start = Predictions(*saved["predictions"]), 0
        for split in saved["splits"].tolist():
            end = start + len(results.resamples.splits[split].held_out)
            cells[split], start = Cell(None, batches=(whole.rows(slice(start, end)),)), end
        require([a.shape[:2] == (1, start) for a in whole if a is not None], "a prediction")
    outcome = Outcome(**saved["outcome"])
    require(outcome.scores.shape == (len(results.resamples), len(results.metrics)), "a score")
    params = parts.load_params(saved["params"])
    candidate = results.restore(saved["model"], params, recipe, cells, outcome, saved["errors"])
    if saved["dropped"]:
        results.dropped.add(candidate.id)
