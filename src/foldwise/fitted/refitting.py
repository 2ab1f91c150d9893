"""Fit again on other rows, keeping every choice that was made on the first."""

from dataclasses import replace

from foldwise.data.dataset import Dataset, training_data
from foldwise.data.sample import Sample
from foldwise.data.schema import Schema
from foldwise.engine.parallel.budget import WorkersLike
from foldwise.errors import FoldwiseError
from foldwise.fitted.decided import Decided
from foldwise.folds import vfold
from foldwise.pipeline.combined import Averaged, Combined
from foldwise.pipeline.predictor import Predictor
from foldwise.pipeline.recipe import Pipeline
lazy from foldwise.engine.engine import fit_averaged, fit_predictor


def with_columns_of(schema: Schema, data: Dataset) -> Dataset:
    """These rows with a model's predictors. Their levels may be others, but not their classes."""
    assert schema.target.task is not None
    data = training_data(data, "refit").with_task(schema.target.task).as_seen_by(schema)
    if data.schema.target != schema.target:
        raise FoldwiseError(
            f'Cannot refit on these rows: the model predicts "{schema.target.name}", and their '
            "target, its classes or the positive one differ. Make the Dataset as the first was."
        )
    names = [column.name for column in schema.features]
    return data if data.features == names else data.with_features(names)


def refitted(predictor: Predictor, sample: Sample, seed: int, workers: WorkersLike) -> Predictor:
    """A mean over folds gets as many new folds. One validation split is needed no longer."""
    if isinstance(predictor, Decided):
        return replace(predictor, inner=refitted(predictor.inner, sample, seed, workers))
    fits = predictor.fits if isinstance(predictor, Averaged) else (predictor,)
    assert isinstance(fits[0], Pipeline | Combined)
    recipe = fits[0].recipe
    recipe.model.component.accept(sample)
    if len(fits) == 1 or sample.time is not None:
        return fit_predictor(recipe, sample, seed, workers)
    folds = vfold(len(fits)).draw(sample, seed)
    return fit_averaged(recipe, sample, folds, seed, workers, kept={})
