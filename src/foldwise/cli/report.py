"""The report of `foldwise tune`, within any time limit."""

from collections.abc import Sequence
from pathlib import Path

import foldwise as fw
from foldwise.cli.options import TYPED
from foldwise.cli.time_limit import TimeLimit
from foldwise.ensemble.blend import is_averaged
from foldwise.reporting import drivers, page
from foldwise.reporting.page import Reportable
from foldwise.reporting.record import Command
from foldwise.reporting.story import Story

_SHUFFLES = 2


def command(file: str, timeout: float | None, remark: object) -> Command:
    """The command that is running. The report finds any limit in `--seconds` for itself."""
    reasons = []
    if file == "-" or not Path(file).is_file():
        reasons.append("The table came from standard input or a pipe, and must be given again.")
    if timeout is not None:
        reasons.append("Which fits run past --timeout depends on the machine's speed.")
    return Command(TYPED.get(), reasons, [str(remark)] if remark else [])


def write(
    path: str,
    results: Sequence[Reportable],
    test: fw.Dataset | None,
    limit: TimeLimit | None,
    made_by: Command,
) -> None:
    """The results, with what drives the predictions. An ensemble is never fitted again for it."""
    story = Story.among(results)
    assert story is not None
    model, train, recipe = story.model, story.study.data, story.candidate.recipe
    if model is not None and test is not None and train.schema.time is not None:
        results = [*results, model.drift(test)]
    if model is not None and limit is not None:
        # The effects take about as long as one more shuffle.
        if some := limit.rows_to_shuffle(model, test or train, _SHUFFLES + 1):
            ranking = fw.importance(model, some, repeats=_SHUFFLES)
            results = [*results, ranking, drivers.find_effects(model, some, ranking)]
    elif model is not None and test is not None and recipe.members and not is_averaged(recipe):
        results = page.with_drivers([*results, drivers.importance_on(model, test)])
    else:
        results = page.with_drivers(results)
    page.write(path, results, command=made_by)
