"""`foldwise importance` and `foldwise select`."""

from typing import Literal

import foldwise as fw
from foldwise.cli.delivery import Delivery
from foldwise.cli.options import (
    File,
    FitOptions,
    Fitting,
    Reading,
    Roles,
    Rule,
    Splitting,
    Trust,
    names,
    saved_model,
)
from foldwise.io.replacing import check_destinations
lazy from foldwise.cli import grids, output
lazy from foldwise.feature_selection.redundancy import Redundant
lazy from foldwise.feature_selection.selection import Selection
lazy from foldwise.folds.supplied import FoldsLike
lazy from foldwise.study.arguments import StepLike

# Defining a record evaluates its fields' types. Behind an alias, that imports nothing.
type _Folds = FoldsLike | None
type _Steps = list[StepLike]


class _Selecting(FitOptions):
    """What both elimination and a search among subsets take."""

    sizes: list[int] | None
    folds: _Folds
    steps: _Steps
    workers: int | None


def importance(
    *files: File,
    roles: Roles = Roles(),
    model: str = "forest",
    grid: list[str] | None = None,
    method: Literal["permutation", "model", "sensitivity", "filter"] = "permutation",
    measure: str | None = None,
    design: Literal["single", "data", "global"] = "single",
    shuffles: int = 5,
    together: float = 0.9,
    scale: bool = False,
    parts: bool = False,
    report: str | None = None,
    json: bool = False,
    trust: Trust = None,
    fitting: Fitting = Fitting(),
    splitting: Splitting = Splitting(),
    reading: Reading = Reading(),
) -> None:
    """Rank the columns by how much they matter.

    For example:

        foldwise importance churn.csv --target churn --model boosting
        foldwise importance churn.fw labelled.csv

    Args:
        files: A table, with --target. Or a saved model, and then a table unless --method is model.
        model: With --target, the model to tune and then judge by, or auto.
        grid: Values for its parameters, as for tune.
        method: Shuffle each column, read the model's own measure, run each column over its range,
            or judge each alone.
        measure: Which of the model's measures; or deviation, variance, range or gradient.
        design: For sensitivity, which rows to vary.
        shuffles: How many times to shuffle each column.
        together: Shuffle columns as one if they are this correlated. With 0, none are.
        scale: Scale the values to run from 0 to 100.
        parts: Also show the parts of dates; with --method model, each of the model's inputs.
        report: Write an HTML report to this file.
        json: Print the result as JSON.
    """
    check_destinations([report], files)
    if len(files) not in ((1,) if roles.target else (1, 2)):
        raise fw.FoldwiseError("Give a table and its --target, or a saved model and a table.")
    subject: fw.Study | fw.FittedModel | fw.Dataset
    rows = None
    if roles.target is None:
        subject = saved_model(files[0], trust)
        rows = reading.new_rows(files[1], [subject]) if len(files) > 1 else None
    else:
        frame, subject = roles.dataset(files[0], reading, splitting.fold_column)
        if method != "filter":
            models, steps = grids.tunable([model], names(fitting.steps), grid or [])
            folds = splitting.chosen(subject, frame)
            subject = fw.tune(
                models,
                subject,
                folds=folds,
                steps=steps,
                workers=fitting.workers,
                **fitting.options(),
            )
    ranking = fw.importance(
        subject,
        rows,
        method,
        scale=scale,
        parts=parts,
        metric=names(fitting.metric) or None,
        repeats=shuffles,
        together=together or None,
        measure=measure,  # type: ignore[arg-type]  # The library checks it.
        design=design,
    )
    with Delivery() as delivery:
        if report:
            with delivery.attempt():
                fw.report(report, ranking)
        output.ranked(ranking, json)


def select(
    file: File,
    /,
    *,
    roles: Roles = Roles(),
    method: Literal[
        "rfe",
        "forward",
        "backward",
        "exhaustive",
        "genetic",
        "annealing",
        "correlated",
        "near-constant",
        "dependent",
    ] = "rfe",
    model: str = "forest",
    grid: list[str] | None = None,
    sizes: str | None = None,
    rank: Literal["permutation", "model", "sensitivity", "filter", "coefficient"] | None = None,
    rerank: bool = False,
    rule: Rule = "best",
    criterion: Literal["metric", "bic", "variance"] | None = None,
    screen: int | None = None,
    budget: int = 2000,
    cutoff: float = 0.9,
    save: str | None = None,
    report: str | None = None,
    json: bool = False,
    fitting: Fitting = Fitting(),
    splitting: Splitting = Splitting(),
    reading: Reading = Reading(),
) -> None:
    """Choose the columns to keep, or list those that add nothing.

    For example:

        foldwise select churn.csv --target churn --rule one_se --save small.fw
        foldwise select cars.csv --target mpg --method exhaustive --criterion bic
        foldwise select cars.csv --method correlated --cutoff 0.8

    Args:
        file: A CSV, TSV, Excel or Parquet file, or - for standard input.
        method: Recursive elimination, a search among subsets, or a list of columns to drop.
        model: The model that the columns are for. With --criterion bic it is linear.
        grid: One value for a parameter of the model, such as forest.trees=200.
        sizes: The numbers of columns to try: 2,5,10 or 1:8.
        rank: For rfe, how to rank the columns. By default the model's own measure, or filter.
        rerank: For rfe, rank again at each size.
        rule: For rfe, how to pick the size.
        criterion: For a search, what makes a subset good. With no --target, the variance.
        screen: For a search, take only this many columns, the strongest alone.
        budget: About how many subsets a genetic or annealing search tries.
        cutoff: For correlated, the highest absolute correlation allowed.
        save: Save the model, fitted on the chosen columns, to this file.
        report: Write an HTML report to this file.
        json: Print the result as JSON.
    """
    check_destinations([save, report], [file])
    listing = method in ("correlated", "near-constant", "dependent")
    if save and (listing or criterion == "variance" or not roles.target):
        raise fw.FoldwiseError("This fits no model, so there is none to save. Leave out --save.")
    if criterion in ("bic", "variance") and (listing or method == "rfe"):
        raise fw.FoldwiseError("--criterion is for a search. Give one, such as --method forward.")
    data = None
    if roles.target or method == "rfe":
        frame, data = roles.dataset(file, reading, splitting.fold_column)
    else:
        frame = roles.predictors(file, reading)
    table = frame if data is None else data
    result: Selection | Redundant
    if method == "correlated":
        result = fw.correlated(table, cutoff)
    elif method == "near-constant":
        result = fw.near_constant(table)
    elif method == "dependent":
        result = fw.dependent(table)
    else:
        chosen = "linear" if criterion == "bic" else model
        models, steps = grids.specs([chosen], names(fitting.steps), grid or [])
        if len(models) > 1:
            raise fw.FoldwiseError(
                f"The grid names a model other than {chosen}. Give it as --model."
            )
        shared = _Selecting(
            sizes=grids.sizes(sizes) if sizes else None,
            folds=splitting.folds if data is None else splitting.chosen(data, frame),
            steps=steps,
            workers=fitting.workers,
            **fitting.options(),
        )
        if method == "rfe":
            assert data is not None
            result = fw.rfe(models[0], data, rank=rank, rerank=rerank, rule=rule, **shared)
        else:
            result = fw.subsets(
                models[0] if roles.target and criterion != "variance" else None,
                table,
                search=method,
                criterion=criterion,
                screen=screen,
                budget=budget,
                **shared,
            )
    with Delivery() as delivery:
        if save and not isinstance(result, list):
            with delivery.attempt():
                result.fit().save(save)
        if report:
            with delivery.attempt():
                fw.report(report, result)
        output.selected(result, json)
