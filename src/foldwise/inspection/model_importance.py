"""A model's own measure of importance, in the user's columns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from foldwise.data.table import Column, Table
from foldwise.errors import FoldwiseError, listing, unknown
from foldwise.models.capabilities import HasImportance, measures_of
from foldwise.models.family import Family
from foldwise.pipeline.combined import Combined
from foldwise.pipeline.predictor import Predictor
from foldwise.pipeline.recipe import Pipeline

type ModelMeasure = Literal[
    "surrogates", "improvements", "impurity", "gain", "t", "standardised", "coefficient", "weight"
]
MEANINGS = {
    "surrogates": "the fall in impurity at its splits, with credit as a surrogate",
    "improvements": "the fall in impurity where it was among the five best splits",
    "impurity": "the fall in impurity at its splits",
    "gain": "the fall in the loss at its splits",
    "t": "its coefficient's absolute t statistic",
    "standardised": "its absolute coefficient, for one standard deviation",
    "coefficient": "its absolute coefficient",
    "weight": "its share of the squared distance between rows",
}
# The rest can be read from a fit that was made only to be scored.
NEED_COMPLETE_FITS = {"t", "surrogates"}
# The fall in a loss at a tree's splits favours columns with many values, noise or not, and a raw
# coefficient depends on its column's units. Only these can rank columns as they are.
COMPARABLE = {"t", "standardised"}
# A category's indicators each have a coefficient, and the largest speaks for it. Gains add up.
_COEFFICIENTS = {"t", "standardised", "coefficient"}


class Measured(NamedTuple):
    values: dict[str, float]
    meaning: str
    notes: list[str]


def measured(predictor: Predictor, row: Table, measure: str | None, parts: bool) -> Measured:
    """By column, or with `parts` by input. `row` is any that the predictor can take."""
    members = list(_weighted_pipelines(predictor, 1.0))
    if len(members) > 1:
        return _of_members(members, row, measure, parts)
    [(pipeline, _)] = members
    measure = settle_measure(pipeline.recipe.model.component, measure)
    return Measured(_values(pipeline, row, measure, parts), MEANINGS.get(measure, measure), [])


class _Member(NamedTuple):
    pipeline: Pipeline
    weight: float


def _weighted_pipelines(predictor: Predictor, weight: float) -> Iterator[_Member]:
    if isinstance(predictor, Pipeline):
        yield _Member(predictor, weight)
        return
    settings = predictor.recipe.model.settings if isinstance(predictor, Combined) else {}
    equal = [1 / len(predictor.parts)] * len(predictor.parts)
    for part, share in zip(predictor.parts, settings.get("weights", equal), strict=True):
        yield from _weighted_pipelines(part, weight * share)


def _of_members(members: list[_Member], row: Table, measure: str | None, parts: bool) -> Measured:
    """Measures have unlike units, so each member's is turned into shares."""
    totals, silent, counted = defaultdict[str, float](float), dict[str, None](), 0.0
    for pipeline, weight in members:
        family = pipeline.recipe.model.component
        usable = [name for name in measures_of(family) if measure in (None, name)]
        if not usable:
            silent[family.name] = None
            continue
        values = _values(pipeline, row, usable[0], parts)
        whole = sum(values.values()) or 1.0
        for name, value in values.items():
            totals[name] += weight * value / whole
        counted += weight
    which = "measure of its own" if measure is None else f'measure "{measure}"'
    if not counted:
        raise FoldwiseError(f'No member of this model has a {which}. Use "permutation".')
    left_out = (
        f"This leaves out {1 - counted:.0%} of the weight, for lack of a {which}: "
        f"{listing(silent)}."
    )
    return Measured(
        {name: total / counted for name, total in totals.items()},
        "its share of each member's own measure, averaged by the members' weights",
        [left_out] if silent else [],
    )


def _values(pipeline: Pipeline, row: Table, measure: str, parts: bool) -> dict[str, float]:
    inputs = inputs_of(pipeline, row)
    if parts:
        inputs = [replace(column, made_from=None) for column in inputs]
    return by_source(pipeline, inputs, measure)


def settle_measure(family: Family, measure: str | None) -> str:
    if not isinstance(family, HasImportance) or not family.measures:
        raise FoldwiseError(
            f'{family.name} has no measure of importance of its own. Use "permutation".'
        )
    if measure is not None and measure not in family.measures:
        raise unknown(f"{family.name} measure", measure, family.measures)
    return measure or family.measures[0]


def inputs_of(pipeline: Pipeline, x: Table) -> Sequence[Column]:
    """The columns that the model itself was given."""
    for step, state in zip(pipeline.recipe.chain, pipeline.step_states, strict=True):
        if not (after := step.component.transform(state, x)).has_matrix:
            break
        x = after
    return x.columns


def by_source(pipeline: Pipeline, inputs: Sequence[Column], measure: str) -> dict[str, float]:
    family = pipeline.recipe.model.component
    assert isinstance(family, HasImportance)
    values = family.importance(pipeline.state, measure, len(inputs))
    found: dict[str, float] = {}
    for column, value in zip(inputs, values.tolist(), strict=True):
        before = found.get(column.source, 0.0)
        found[column.source] = max(before, value) if measure in _COEFFICIENTS else before + value
    return found
