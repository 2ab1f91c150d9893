"""One recipe on many subsets of the columns, as a model whose candidates are the subsets."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.components import Parameter, Run
from foldwise.data.sample import Sample
from foldwise.data.table import Column, Table
from foldwise.engine.fitting import Fold
from foldwise.errors import FitError
from foldwise.inspection.model_importance import inputs_of
from foldwise.metrics.predictions import Predictions
from foldwise.models.capabilities import subset_fitter
from foldwise.models.family import Family
from foldwise.models.linear.linear_family import Unpenalised
from foldwise.pipeline.recipe import Pipeline, Recipe
from foldwise.steps.encoding import Encode


@dataclass(frozen=True)
class SubsetFit:
    pipeline: Pipeline
    terms: Array  # its columns, among those that `SubsetFits.prepared` gives

    def predict(self, prepared: Table, run: Run) -> Predictions:
        return self.pipeline.predict(prepared.select(self.terms), run)


class SubsetFits:
    """Encoding treats each column alone, so it is done once. Other steps run for each subset."""

    def __init__(self, recipe: Recipe, sample: Sample, run: Run) -> None:
        self._shared = not recipe.steps and all(
            isinstance(c.component, Encode) for c in recipe.chain
        )
        self._chain = recipe.chain if self._shared else ()
        self._run = run
        self._states, self.sample, _ = Fold(sample, ()).prepared(self._chain, run)
        self._recipe = Recipe.with_chain(recipe.model, (), ()) if self._shared else recipe
        places = {name: j for j, name in enumerate(sample.x.names)}
        self._owners = np.array([places[column.source] for column in self.sample.x.columns])
        self._width = len(places)
        self._fit = (
            subset_fitter(recipe.model.component, self.sample, recipe.model.settings, run)
            if self._shared
            else None
        )

    def prepared(self, x: Table) -> Table:
        for step, state in zip(self._chain, self._states, strict=True):
            x = step.component.transform(state, x)
        return x

    def fit(self, columns: Iterable[int]) -> SubsetFit:
        self._run.check_stop()
        chosen, sample = np.zeros(self._width, bool), self.sample
        chosen[list(columns)] = True
        if not len(terms := np.flatnonzero(chosen[self._owners])):
            raise FitError("The chosen columns are constant in these rows.")
        if self._fit is not None:
            state = self._fit(terms)
            return SubsetFit(
                Pipeline(self._recipe, (), state, sample.classes, sample.positive), terms
            )
        fold = Fold(sample.with_x(sample.x.select(terms)), ())
        return SubsetFit(fold.fit([self._recipe], self._run)[1][0], terms)

    def predict(self, fits: Iterable[tuple[int, SubsetFit]], x: Table, run: Run) -> Predictions:
        """Each fit's predictions, in the order of their places."""
        x, family, sample = self.prepared(x), self._recipe.model.component, self.sample
        if self._shared and isinstance(family, Unpenalised):
            # With zeros for the columns that it lacks, every fit takes the same matrix.
            wide = {i: family.widened(f.pipeline.state, f.terms, len(x.columns)) for i, f in fits}
            outputs = family.predict([wide[place] for place in sorted(wide)], x, run)
            return outputs.predictions(sample.classes, sample.positive)
        found = {place: fit.predict(x, run) for place, fit in fits}
        return Predictions.join([found[place] for place in sorted(found)], 0)

    def inputs(self, fit: SubsetFit) -> Sequence[Column]:
        if self._shared:
            return [self.sample.x.columns[j] for j in fit.terms.tolist()]
        return inputs_of(fit.pipeline, self.sample.x.take(np.arange(1)).select(fit.terms))


@dataclass
class SubsetState:
    """One candidate in one split. What a search or an elimination finds is filled in."""

    fits: SubsetFits
    sample: Sample
    size: int = 0
    columns: Sequence[int] = ()
    importance: Sequence[float] = ()


class OnSubsets(Family[SubsetState]):
    """Each subset is fitted only when it is asked to predict, so one fit is in memory at a time."""

    parameters: tuple[Parameter, ...] = (Parameter("columns", None, "any"),)
    shared = frozenset({"columns"})
    # Whether a fit must be complete, as some measures of importance need.
    complete = False

    def __init__(self, name: str, recipe: Recipe) -> None:
        self.name = name
        self.recipe = recipe
        family = recipe.model.component
        parts = recipe.components
        self.libraries = tuple(library for part in parts for library in part.libraries)
        self.releases_gil = all(part.releases_gil for part in parts)
        self.may_crash = any(part.may_crash for part in parts)
        self.ranks = family.ranks
        self.brief_below = 0 if recipe.steps else family.brief_below

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[SubsetState]:
        fits = SubsetFits(self.recipe, sample, replace(run, kept=self.complete))
        return [SubsetState(fits, sample, **setting) for setting in settings]

    def fitted(self, states: Sequence[SubsetState], run: Run) -> Iterator[tuple[int, SubsetFit]]:
        """Each state's place and its fit, in any order."""
        return ((i, state.fits.fit(state.columns)) for i, state in enumerate(states))

    def predict(self, states: Sequence[SubsetState], x: Table, run: Run) -> Predictions:
        return states[0].fits.predict(self.fitted(states, run), x, run)
