"""`foldwise predict` and `foldwise evaluate`."""

import sys
import warnings
from functools import partial
from typing import Annotated, Any, Literal

from cyclopts import Parameter
lazy import polars as pl

import foldwise as fw
from foldwise.cli.cutoffs import at_cutoff
from foldwise.cli.delivery import Delivery, to_standard_output
from foldwise.cli.options import File, Names, Reading, Roles, Trust, names, saved_model
from foldwise.io.replacing import check_destinations, replacing
from foldwise.terminal import Screened
lazy from foldwise.cli import output
lazy from foldwise.data.frames import find_column
lazy from foldwise.evaluation.evaluation import Evaluation, Evaluations
lazy from foldwise.evaluation.roc import Roc
lazy from foldwise.evaluation.subgroups import Subgroups
lazy from foldwise.fitted.labelling import of_predictions
lazy from foldwise.io.exporting import format_of


def predict(
    model: str,
    file: File,
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    keep: Names = None,
    interval: float | None = None,
    cutoff: str | None = None,
    cost: str | None = None,
    reasons: int = 0,
    json: bool = False,
    trust: Trust = None,
    reading: Reading = Reading(),
) -> None:
    """Predict each row of a file with a saved model.

    For example:

        foldwise predict churn.fw new.csv --output scored.csv --keep customer
        cat new.csv | foldwise predict churn.fw - --json

    Args:
        model: A file from tune --save.
        file: The rows to predict, or - for standard input. It can be of any size.
        output: A .csv, .tsv, .json or .parquet file. By default, CSV goes to standard output.
        keep: Columns to copy to the output, with commas between, or * for all.
        interval: A level such as 0.9. Adds low and high, or for classes the possible labels.
        cutoff: Call a row positive at this probability, or at the best for a metric such as f1.
        cost: Or at the cheapest for these costs of a miss and of a false alarm, such as 50,10.
        reasons: Write this many of the main reasons beside each prediction.
        json: Write JSON.
    """
    check_destinations([output], [model, file])
    kind = "json" if json else format_of(output or "")
    predict_into = partial(
        at_cutoff(saved_model(model, trust), cutoff, cost).write_predictions,
        file,
        reading.options(),
        names(keep),
        reasons=reasons,
        interval=interval,
    )
    if output:
        with replacing(output) as stream:
            notes = predict_into(stream, kind)
    else:
        screen: Any = Screened(sys.stdout) if sys.stdout.isatty() else sys.stdout.buffer
        with to_standard_output():
            notes = predict_into(screen, kind)
    for note in notes:
        warnings.warn(note, fw.FoldwiseWarning, stacklevel=1)


def evaluate(
    *files: File,
    truth: str | None = None,
    predicted: str | None = None,
    score: str | None = None,
    positive: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    task: Literal["classification", "regression"] | None = None,
    weights: str | None = None,
    groups: str | None = None,
    by: str | None = None,
    cutoff: str | None = None,
    cost: str | None = None,
    report: str | None = None,
    json: bool = False,
    trust: Trust = None,
    reading: Reading = Reading(),
) -> None:
    """Score saved models on labelled rows, or score any tool's predictions.

    For example:

        foldwise evaluate churn.fw labelled.csv
        foldwise evaluate scored.csv --truth churn --predicted guess --score p_yes

    Args:
        files: One or more saved models and then a table; or one table of truth and predictions.
        truth: In a table of predictions, the column of true values.
        predicted: Its column of predicted numbers or labels.
        score: Its column of scores or probabilities for the positive class.
        positive: Which of two classes is the event.
        task: Needed only if the truth is a few whole numbers.
        weights: Its column of row weights.
        groups: Its column of groups, which the intervals resample whole.
        by: Score each value of this column apart.
        cutoff: Score saved models at this cutoff, as for predict.
        cost: Or at the cheapest for these costs of a miss and of a false alarm.
        report: Write an HTML report to this file.
        json: Print the result as JSON.
    """
    check_destinations([report], files)
    if not files or (len(files) > 1) == bool(truth) or bool(truth) != bool(predicted or score):
        raise fw.FoldwiseError(
            "Give a saved model and then a table; or one table, with --truth and with --predicted "
            "or --score."
        )
    *paths, file = files
    if by and len(paths) != 1 and not predicted:
        raise fw.FoldwiseError("--by takes one saved model, or a table with --predicted.")
    if not truth and (weights or groups or positive or task):
        raise fw.FoldwiseError(
            "--weights, --groups, --positive and --task are for a table of predictions. A saved "
            "model has its own: leave them out."
        )
    if truth and (cutoff or cost):
        raise fw.FoldwiseError(
            "--cutoff and --cost change a saved model. Give one, or leave them out."
        )
    subgroups: Subgroups | None = None
    scores: Evaluation | Evaluations | None = None
    curve: Roc | None = None
    if truth:
        frame = reading.read(file, Roles(target=truth))[0]

        def column(name: str) -> pl.Series:
            return frame[find_column(name, frame.columns)]

        row_weights = column(weights) if weights else None
        row_groups = column(groups) if groups else None
        if predicted:
            scores = whole = fw.evaluate(
                column(truth),
                column(predicted),
                task=task,
                positive=positive,
                weights=row_weights,
                groups=row_groups,
            )
            subgroups = of_predictions(whole, column(by), frame.height) if by else None
        if score:
            curve = fw.roc(
                column(truth),
                column(score),
                positive=positive,
                weights=row_weights,
                groups=row_groups,
            )
    else:
        models = {path: at_cutoff(saved_model(path, trust), cutoff, cost) for path in paths}
        frame = reading.new_rows(file, models.values())
        if by:
            subgroups = models[paths[0]].evaluate(frame, by=by)
            scores = subgroups.whole
        else:
            scores = (
                fw.evaluate(models, frame) if len(models) > 1 else models[paths[0]].evaluate(frame)
            )
    with Delivery() as delivery:
        if report:
            with delivery.attempt():
                fw.report(report, scores, subgroups, curve)
        output.evaluated(scores, curve, subgroups, json)
