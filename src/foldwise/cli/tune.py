"""`foldwise tune`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import foldwise as fw
from foldwise.cli.delivery import Delivery
from foldwise.cli.options import (
    File,
    Fitting,
    Names,
    Reading,
    Roles,
    Rule,
    SearchName,
    Splitting,
    names,
)
from foldwise.io.replacing import check_destinations

if TYPE_CHECKING:
    from foldwise.engine.parallel.budget import WorkersLike
    from foldwise.study.comparison import Comparison
    from foldwise.study.correction import StudyEstimate


@Parameter(name="*", group="The search")
@dataclass(frozen=True)
class Searching:
    """Which candidates to try.

    Args:
        search: How to choose the candidates. By default grid, or random if there are spans.
        candidates: How many candidates a random, bayes or race search tries.
        seconds: Stop a random or bayes search after about this long.
        widen: Extend a grid whose best value is on its edge. By default, only the default grids.
    """

    search: SearchName | None = None
    candidates: int | None = None
    seconds: float | None = None
    widen: Annotated[bool | None, Parameter(negative="--no-widen")] = None


@Parameter(name="*", group="The winner")
@dataclass(frozen=True)
class Deciding:
    """How to pick, judge and finish the winner.

    Args:
        rule: How to pick the winner.
        percent: For the rule tolerance.
        require: A level that the metric must reach. The estimate says if it does.
        nested: Estimate by running the whole procedure again in outer folds.
        level: The level of the estimate's interval, and of the comparisons.
        paired_test: The test between models.
        adjust: How to allow for there being several tests.
        margin: A difference between models that is too small to matter.
        cutoff: The probability at which to call a row positive, or youden, or corner.
        calibrate: Calibrate the probabilities on the held-out predictions.
    """

    rule: Rule = "best"
    percent: float = 1.5
    require: float | None = None
    nested: bool = False
    level: float = 0.95
    paired_test: Literal["corrected", "nadeau_bengio", "plain"] = "corrected"
    adjust: Literal["holm", "bonferroni", "none"] = "none"
    margin: float | None = None
    cutoff: float | Literal["youden", "corner"] | None = None
    calibrate: Literal["sigmoid", "isotonic"] | None = None

    def estimate(self, study: "fw.Study") -> "StudyEstimate":
        return study.estimate(
            require=self.require,
            nested=self.nested,
            rule=self.rule,
            percent=self.percent,
            level=self.level,
        )

    def compare(self, study: "fw.Study") -> "Comparison":
        return study.compare(
            test=self.paired_test, adjust=self.adjust, margin=self.margin, level=self.level
        )


@Parameter(name="*", group="Long runs and files")
@dataclass(frozen=True)
class Keeping:
    """Where the work runs, and what is kept of it.

    Args:
        report: Write an HTML report to this file.
        save: Save the winner, refitted on the training rows, to this file.
        save_study: Save the study to this file.
        store: Keep each fit in this file as it ends. Run again, and only the rest is computed.
        timeout: The most seconds for one fit.
        scheduler: The address of a Dask scheduler to run the fits on.
    """

    report: str | None = None
    save: str | None = None
    save_study: str | None = None
    store: str | None = None
    timeout: float | None = None
    scheduler: str | None = None


def tune(
    file: File,
    /,
    *,
    roles: Roles = Roles(),
    models: Names = None,
    grid: list[str] | None = None,
    test: float = 0.2,
    json: bool = False,
    fitting: Fitting = Fitting(),
    splitting: Splitting = Splitting(),
    searching: Searching = Searching(),
    deciding: Deciding = Deciding(),
    keeping: Keeping = Keeping(),
    reading: Reading = Reading(),
) -> None:
    """Split a table, tune and compare models, refit the winner, and test it once.

    For example:

        foldwise tune churn.csv --target churn --report churn.html --save churn.fw
        foldwise tune cars.csv --target mpg --grid knn.k=1:11 --grid knn.kernel=optimal

    Args:
        file: A CSV, TSV, Excel or Parquet file, or - for standard input.
        models: Models, with commas between. By default elastic_net, knn, tree, forest, svm and
            boosting.
        grid: Values for a model's or step's parameter: svm.cost=1,10,100, or knn.k=1:25, or a span
            to search, svm.cost=0.1..100:log. Give it once for each parameter.
        test: The share of rows set aside for the test. With 0 there is no test.
        json: Print the result as JSON.
    """
    from foldwise.cli import grids, output
    from foldwise.inference.intervals import checked_level

    checked_level(deciding.level)
    check_destinations([keeping.report, keeping.save, keeping.save_study, keeping.store], [file])
    chosen_models, steps = grids.specs(names(models), names(fitting.steps), grid or [])
    frame, data = roles.dataset(file, reading, splitting.fold_column)
    train, held_out = data.split(test, fitting.seed) if test else (data, None)
    delivery = Delivery()
    with _workers(keeping.scheduler, fitting.workers) as workers:
        study = fw.tune(
            chosen_models or "auto",
            train,
            folds=splitting.chosen(train, frame),
            steps=steps,
            search=grids.search(searching.search, searching.candidates, searching.seconds),
            widen=searching.widen,
            store=keeping.store,
            timeout=keeping.timeout,
            workers=workers,
            **fitting.options(),
        )
        if keeping.save_study:
            with delivery.attempt():
                study.save(keeping.save_study)
        estimate = deciding.estimate(study)
    winner = study.best(deciding.rule, percent=deciding.percent)
    comparison = deciding.compare(study)
    model = tested = None
    with delivery:
        if held_out or keeping.save:
            with delivery.attempt():
                model = study.fit(winner, cutoff=deciding.cutoff, calibrate=deciding.calibrate)
        if model is not None and keeping.save:
            with delivery.attempt():
                model.save(keeping.save)
        if model is not None and held_out:
            with delivery.attempt():
                tested = model.evaluate(held_out)
        if keeping.report:
            with delivery.attempt():
                ranking = fw.importance(study, candidate=winner, repeats=2)
                fw.report(keeping.report, study, estimate, comparison, tested, ranking)
        output.tuned(study, winner, deciding.rule, estimate, comparison, tested, json)


@contextmanager
def _workers(scheduler: str | None, cores: int | None) -> Iterator["WorkersLike"]:
    if scheduler is None:
        yield cores
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=10, set_as_default=False)
    except ImportError:
        raise fw.FoldwiseError("A scheduler needs Dask. Install the dask extra.") from None
    except (OSError, ValueError) as error:
        raise fw.FoldwiseError(
            f'Cannot reach the scheduler "{scheduler}": {error}. Check it.'
        ) from None
    with client:
        yield client
