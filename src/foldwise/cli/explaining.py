"""`foldwise explain`, `foldwise effects` and `foldwise drift`."""

from typing import Annotated, Literal

from cyclopts import Parameter
lazy import polars as pl

import foldwise as fw
from foldwise.cli.delivery import show
from foldwise.cli.options import File, Names, Reading, Trust, names, saved_model
from foldwise.errors import whole_number
lazy from foldwise.cli.output import print_json
lazy from foldwise.data.reading import read_and_describe


def explain(
    model: str,
    file: File,
    /,
    *,
    row: int | None = None,
    background: str | None = None,
    label: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    scale: Literal["prediction", "raw"] = "prediction",
    json: bool = False,
    trust: Trust = None,
    reading: Reading = Reading(),
) -> None:
    """Show what each column adds to a saved model's prediction for each row.

    For example:

        foldwise explain churn.fw new.csv --row 3

    Args:
        model: A file from tune --save.
        file: The rows to explain, or - for standard input. For many, see predict --reasons.
        row: One row alone, counted from 1.
        background: A file of rows to set them against. By default, typical training rows.
        label: Of more than two classes, the one to explain. By default, the predicted one.
        scale: With raw, explain log odds or the logarithm that the model was fitted to.
        json: Print the result as JSON.
    """
    fitted = saved_model(model, trust)
    rows = _rows(fitted, file, reading)
    if row is not None and rows.height:
        rows = rows.slice(whole_number("--row", row, 1, rows.height) - 1, 1)
    others = _rows(fitted, background, reading) if background else None
    found = fitted.explain(rows, background=others, label=label, scale=scale).counted_from(row or 1)
    if not json:
        return show(found)
    return print_json(
        {
            "method": found.method,
            "base": found.bases.tolist(),
            "predicted": found.predicted.tolist(),
            "contributions": found.columns().to_dicts(),
        }
    )


def effects(
    model: str,
    file: File,
    /,
    *,
    columns: Names = None,
    json: bool = False,
    trust: Trust = None,
    reading: Reading = Reading(),
) -> None:
    """Show how a saved model's prediction moves with each column.

    For example:

        foldwise effects churn.fw customers.csv --columns age,plan

    Args:
        model: A file from tune --save.
        file: Typical rows, which need no target; or - for standard input.
        columns: The columns to follow, with commas between. By default, all.
        json: Print the result as JSON.
    """
    fitted = saved_model(model, trust)
    found = fw.effects(fitted, _rows(fitted, file, reading), columns=names(columns))
    if not json:
        return show(found)
    return print_json(
        {
            "sentences": found.sentences,
            "effects": found.columns().to_dicts(),
            "odds_ratios": found.odds and pl.DataFrame(found.odds).to_dicts(),
        }
    )


def drift(
    model: str,
    file: File,
    /,
    *,
    json: bool = False,
    trust: Trust = None,
    reading: Reading = Reading(),
) -> None:
    """Check whether new rows are still like those that a saved model learned from.

    For example:

        foldwise drift churn.fw this-month.csv

    Args:
        model: A file from tune --save.
        file: The new rows, which need no target; or - for standard input.
        json: Print the result as JSON.
    """
    fitted = saved_model(model, trust)
    found = fitted.drift(_rows(fitted, file, reading))
    if not json:
        return show(found)
    return print_json(
        {
            "drifted": found.drifted,
            "rows": found.rows,
            "features": [feature._asdict() for feature in found.features],
            "predictions": found.predictions._asdict(),
        }
    )


def _rows(model: fw.FittedModel, file: str, reading: Reading) -> pl.DataFrame:
    """Read as `predict` reads them."""
    options = model.schema.options(reading.options(), with_roles=False)
    return read_and_describe(file, options)[0]
