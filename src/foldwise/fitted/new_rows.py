"""Rows that a fitted model is given, coded as its training rows were."""

from dataclasses import replace

import polars as pl

from foldwise.data.columns import distinct, level_names, level_places
from foldwise.data.dataset import Dataset
from foldwise.data.frames import match_column
from foldwise.data.schema import Schema
from foldwise.data.table import Column, Table
from foldwise.data.text import tidy
from foldwise.pipeline.recipe import Recipe
from foldwise.steps.columns import OneHot
from foldwise.steps.encoding import Encode
from foldwise.steps.supervised import TargetEncode
from foldwise.steps.wrapper import Wrapper


def coded(source: object, schema: Schema, recipe: Recipe) -> Table:
    """The predictors of a table, a file or a `Dataset`. A test set is new rows like any other."""
    if isinstance(source, Dataset):
        if source.schema.features == schema.features:
            table: Table = source.sample.x
            return table
        source = source.as_given()
    if not _reads_text(recipe):
        return schema.predictors(source)
    return of_frame(schema.frame(source, with_roles=False), schema, recipe)


def of_frame(frame: pl.DataFrame, schema: Schema, recipe: Recipe) -> Table:
    """The same, of rows that are typed already."""
    if _reads_text(recipe):
        schema = replace(schema, features=tuple(_widened(c, frame) for c in schema.features))
    return schema.coded(frame)


def _reads_text(recipe: Recipe) -> bool:
    """Whether a wrapped estimator gets the text of the categories, and so can use new text."""
    for component in recipe.components:
        if isinstance(component, Encode | OneHot | TargetEncode):
            return False
        if isinstance(component, Wrapper) and component.takes_frames:
            return True
    return False


def _widened(column: Column, frame: pl.DataFrame) -> Column:
    """The column, with the values that are new in these rows as further levels."""
    if column.kind != "category" or (name := match_column(column.name, frame.columns)) is None:
        return column
    names = level_names(distinct(frame[name]))
    places = level_places(names, column.levels, column.conventions.missing)
    new = [name for name, place in zip(names, places, strict=True) if place == len(column.levels)]
    tidied = tidy(pl.Series(new, dtype=pl.String), ()).unique(maintain_order=True)
    return replace(column, levels=(*column.levels, *tidied))
