"""What drives the predictions: which columns matter, and which way they push."""

from contextlib import suppress
from functools import partial

import numpy as np

from foldwise.data.dataset import Dataset
from foldwise.data.target import label_names
from foldwise.display.document import Grid
from foldwise.display.plots.explanations import MOST_LINES
from foldwise.errors import FoldwiseError, listing
from foldwise.explanation.subject import output_names
from foldwise.explanation.summary import is_free_text
from foldwise.fitted.model import FittedModel
from foldwise.inspection.effects import MOST_LEVELS_DRAWN, Effects, effects
from foldwise.inspection.importance import Importance, importance
from foldwise.reporting.layout import Part, Plot
from foldwise.reporting.outcomes import amount
from foldwise.reporting.story import Story

_MOST_BARS, _MOST_NAMED, _MOST_FOLLOWED, _MOST_CURVES = 10, 3, 4, 8
# An ensemble is slow to predict, so it gets fewer rows.
_SHUFFLED, _FOR_AN_ENSEMBLE = 20_000, 1200
_MOVED = 300
_NOTABLE = 0.2  # as a share of the greatest importance


def find_importance(story: Story) -> Importance | None:
    """On the study's held-out rows, if the measure is defined there."""
    rows, repeats = (_FOR_AN_ENSEMBLE, 1) if story.candidate.recipe.members else (_SHUFFLED, 2)
    with suppress(FoldwiseError):
        return importance(story.study, candidate=story.candidate, repeats=repeats, rows=rows)
    return None


def importance_on(ensemble: FittedModel, test: Dataset) -> Importance | None:
    """The same on test rows, which needs no fit."""
    with suppress(FoldwiseError):
        return importance(ensemble, test, repeats=1, rows=_FOR_AN_ENSEMBLE)
    return None


def find_effects(model: FittedModel, data: Dataset, ranking: Importance) -> Effects | None:
    """Those of the leading columns. A group that was shuffled as one also moves as one."""
    groups = ranking.groups
    with_curves = {column.name for column in model.schema.features if not is_free_text(column)}
    leading = [groups.get(name, [name]) for name in _leading(ranking)]
    followers = {name: others for name, *others in leading if name in with_curves}
    if not (columns := list(followers)[:_MOST_FOLLOWED]):
        return None
    return effects(model, data, columns=columns, rows=min(_MOVED, len(data)), followers=followers)


def _leading(ranking: Importance) -> list[str]:
    """The columns that clearly matter, or seem to matter much. Few rows make little clear."""
    values, clear = np.asarray(ranking.columns()["importance"]), set(ranking.clearly_useful)
    notable = values > max(_NOTABLE * values[0], 0)
    return [
        name
        for name, seems in zip(ranking.features, notable, strict=True)
        if seems or name in clear
    ]


def of_importance(ranking: Importance) -> list[Part]:
    """Its table goes with the other figures in full."""
    columns, useful = ranking.columns(), ranking.clearly_useful
    names, values = ranking.features[:_MOST_BARS], np.asarray(columns["importance"])
    finding = "No column clearly matters."
    if useful:
        finding = f"The model relies most on {listing(useful[:_MOST_NAMED])}."
    elif leading := _leading(ranking)[:_MOST_NAMED]:
        finding = f"The model seems to rely most on {listing(leading)}, but that may be chance."
    sizes = (f'"{name}" {amount(value)}' for name, value in zip(names, values, strict=False))
    bars = Plot(
        finding=finding,
        alternative=f"A bar for each column's importance: {', '.join(sizes)}.",
        draw=partial(ranking.plot, top=_MOST_BARS),
        names=len(names),
    )
    responses = [
        Plot(
            finding=f'"{name}" is number {place} in how far it moves the prediction.',
            alternative=f'The prediction at each of several values of "{name}".',
            draw=partial(ranking.plot, "responses", feature=name),
        )
        for place, name in enumerate(names[:_MOST_FOLLOWED] if ranking.curves else [], 1)
    ]
    meaning = f"A column's importance is {ranking.meaning}."
    if ranking.method == "permutation":
        meaning = "A column's importance is how much worse the model does when it is shuffled."
        if any(name in ranking.groups for name in names):
            meaning += " Columns joined by + say much the same, so they were shuffled as one."
    return [meaning, bars, *responses]


def of_words(model: FittedModel) -> list[Part]:
    """Free text has no curve, so its strongest words show which way it pushes."""
    if not any(map(is_free_text, model.schema.features)):
        return []
    if not isinstance(words := model.details.get("words"), dict):
        return []
    strongest = np.argsort(-np.abs(words["effect"]), kind="stable")[:_MOST_BARS]
    outputs = output_names(model.schema.target)
    raised = outputs[0] if len(outputs) == 1 else "the probability of its class"
    return [
        f"The words that count most. One with an effect above 0 raises {raised}.",
        Grid({name: [values[i] for i in strongest] for name, values in words.items()}),
    ]


def of_effects(found: Effects) -> list[Part]:
    classes = label_names(found.schema.target.labels)
    parts: list[Part] = [
        "An effect is how far a column's value moves the prediction from its average. This "
        "describes the model: changing the value in real life may not change the outcome."
    ]
    for name in list(found.curves)[:_MOST_CURVES]:
        sentence = found.sentence(name, subject=None)
        [column] = [column for column in found.schema.features if column.name == name]
        levels = min(len(found.curves[name].values), MOST_LEVELS_DRAWN)
        parts.append(
            Plot(
                finding=sentence,
                alternative=f"The effect at each value of one column. {sentence}",
                draw=partial(found.plot, name),
                names=levels if column.kind == "category" else 0,
                keys=sorted(classes, key=len)[-MOST_LINES:] if len(classes) > 2 else (),
            )
        )
    return parts
