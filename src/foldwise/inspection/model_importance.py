"""A model's own measure of importance, in the user's columns."""

from collections.abc import Sequence
from typing import Literal

from foldwise.data.table import Column, Table
from foldwise.errors import FoldwiseError, unknown
from foldwise.models.capabilities import HasImportance
from foldwise.models.family import Family
from foldwise.pipeline.recipe import Pipeline

ModelMeasure = Literal[
    "surrogates", "improvements", "impurity", "gain", "t", "standardised", "coefficient"
]
MEANINGS = {
    "surrogates": "the fall in impurity at its splits, with credit as a surrogate",
    "improvements": "the fall in impurity where it was among the five best splits",
    "impurity": "the fall in impurity at its splits",
    "gain": "the fall in the loss at its splits",
    "t": "its coefficient's absolute t statistic",
    "standardised": "its absolute coefficient, for one standard deviation",
    "coefficient": "its absolute coefficient",
}
# The rest can be read from a fit that was made only to be scored.
NEED_COMPLETE_FITS = {"t", "surrogates"}
# The fall in a loss at a tree's splits favours columns with many values, noise or not, and a raw
# coefficient depends on its column's units. Only these can rank columns as they are.
COMPARABLE = {"t", "standardised"}
# A category's indicators each have a coefficient, and the largest speaks for it. Gains add up.
_COEFFICIENTS = {"t", "standardised", "coefficient"}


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
