"""The commands. The library is imported inside them, so that `--help` is quick."""

import os
import sys
from contextlib import suppress
from typing import Annotated, Literal

from cyclopts import App, CycloptsError, Parameter

import foldwise as fw
from foldwise.cli.options import Names, Reading, Roles
from foldwise.terminal import printable

app = App(
    name="foldwise",
    help="Tune prediction models on a table, compare them, and learn how well the winner will do.",
    version=fw.__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=(), allow_leading_hyphen=False),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
File = Annotated[str, Parameter(allow_leading_hyphen=True)]


@app.command
def tune(
    file: File,
    /,
    *,
    roles: Roles,
    models: Names = None,
    grid: list[str] | None = None,
    steps: Names = None,
    metric: Names = None,
    folds: int | None = None,
    repeats: int = 1,
    test: float = 0.2,
    search: Literal["grid", "random", "bayes", "race"] | None = None,
    candidates: int | None = None,
    widen: Annotated[bool | None, Parameter(negative="--no-widen")] = None,
    rule: Literal["best", "one_se", "tolerance", "cheapest"] = "best",
    seed: int = 0,
    workers: int | None = None,
    json: bool = False,
    reading: Reading = Reading(),  # noqa: B008
) -> None:
    """Split a table, tune and compare models, refit the winner, and test it once.

    Examples:

      foldwise tune churn.csv --target churn

      foldwise tune cars.csv --target mpg --grid knn.k=1:11 --grid knn.kernel=optimal

    Args:
        file: A CSV, TSV, Excel or Parquet file, or - for standard input.
        models: Models, with commas between. By default elastic_net, knn, tree, forest, svm and
            boosting.
        grid: Values for a model's or step's parameter: svm.cost=1,10,100, or knn.k=1:25, or a span
            to search, svm.cost=0.1..100:log. Give it once for each parameter.
        steps: Preparation, such as pca or upsample, with commas between.
        metric: Metrics, with commas between. The first picks the winner.
        folds: How many folds. By default 10, or fewer for a large table.
        repeats: How many times to repeat the folds.
        test: The share of rows set aside for the test. With 0 there is no test.
        search: How to choose the candidates. By default grid, or random if there are spans.
        candidates: How many candidates a random, bayes or race search tries.
        widen: Extend a grid whose best value is on its edge. By default, only the default grids.
        rule: How to pick the winner.
        seed: Fixes the split, the folds and every fit.
        workers: How many cores to use. By default, all.
        json: Print the result as JSON.
    """
    from foldwise.cli import grids, output
    from foldwise.cli.options import names, resampling

    chosen_models, chosen_steps = grids.specs(names(models), names(steps), grid or [])
    data = roles.dataset(file, reading)
    train, held_out = data.split(test, seed) if test else (data, None)
    study = fw.tune(
        chosen_models,
        train,
        folds=resampling(folds, repeats, train),
        metric=names(metric) or None,
        steps=chosen_steps,
        search=grids.search(search, candidates),
        widen=widen,
        seed=seed,
        workers=workers,
    )
    winner = study.best(rule)
    output.tuned(
        study, winner, rule, study.fit(winner).evaluate(held_out) if held_out else None, json
    )


@app.command(name="models")
def list_models(*, json: bool = False) -> None:
    """List the models and steps, with their parameters.

    Args:
        json: Print the list as JSON.
    """
    from foldwise.cli import output

    output.catalogue(json)


def main(arguments: list[str] | None = None) -> int:
    """Run a command. A refusal is one message, and the exit status 2."""
    with suppress(AttributeError):
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(arguments, print_error=False, exit_on_error=False)
        sys.stdout.flush()
    except (fw.FoldwiseError, CycloptsError) as error:
        way_out = " See foldwise --help." if isinstance(error, CycloptsError) else ""
        print(f"foldwise: {printable(str(error))}{way_out}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has gone, so Python's own last flush must go nowhere too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0
