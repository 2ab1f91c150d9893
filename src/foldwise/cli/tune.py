"""`foldwise tune`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Parameter

import foldwise as fw
from foldwise.cli.cutoffs import check_cutoff, wanted_cutoff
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
lazy from foldwise.cli import grids, output, report
lazy from foldwise.cli.output import SavedModel
lazy from foldwise.cli.time_limit import TimeLimit
lazy from foldwise.engine.parallel.budget import WorkersLike
lazy from foldwise.inference.intervals import checked_level
lazy from foldwise.study.comparison import Comparison
lazy from foldwise.study.correction import StudyEstimate


@Parameter(name="*", group="The search")
@dataclass(frozen=True)
class Searching:
    """Which candidates to try.

    Args:
        search: How to choose the candidates. By default grid, or random if there are spans.
        candidates: How many candidates a random, bayes or race search tries.
        seconds: The time for the whole command, from reading the file to writing the report.
        ensemble: Add a weighted blend of the candidates. By default, only if no model is named.
        widen: Extend a grid whose best value is on its edge. By default, only the default grids.
        check_independence: Check that the score holds for new values of a column that looks like a
            subject or a site, and for later dates.
    """

    search: SearchName | None = None
    candidates: int | None = None
    seconds: float | None = None
    ensemble: Annotated[bool | None, Parameter(negative="--no-ensemble")] = None
    widen: Annotated[bool | None, Parameter(negative="--no-widen")] = None
    check_independence: Annotated[bool, Parameter(negative="--no-check-independence")] = True


@Parameter(name="*", group="The winner")
@dataclass(frozen=True)
class Deciding:
    """How to pick, judge and finish the winner.

    Args:
        rule: How to pick the winner.
        percent: For the rule tolerance.
        require: A level that the metric must reach. The estimate says if it does.
        by: Estimate for new values of this column, such as new people; for a date, later rows.
        learning_curve: Say whether more rows would help.
        nested: Estimate by running the whole procedure again in outer folds.
        level: The level of the estimate's interval, and of the comparisons.
        paired_test: The test between models.
        adjust: How to allow for there being several tests.
        margin: A difference between models that is too small to matter.
        cutoff: The probability at which to call a row positive, or what to tune that for: a metric
            such as f1, or youden, or corner.
        cost: Tune the cutoff for these costs of a miss and of a false alarm, such as 50,10.
        calibrate: Calibrate the probabilities on the held-out predictions.
    """

    rule: Rule = "best"
    percent: float = 1.5
    require: float | None = None
    by: str | None = None
    learning_curve: bool = False
    nested: bool = False
    level: float = 0.95
    paired_test: Literal["corrected", "nadeau_bengio", "plain"] = "corrected"
    adjust: Literal["holm", "bonferroni", "none"] = "none"
    margin: float | None = None
    cutoff: str | None = None
    cost: str | None = None
    calibrate: Literal["sigmoid", "isotonic"] | None = None

    def check(self, data: fw.Dataset) -> None:
        """Refuse now what would be refused after the search."""
        if self.by is not None:
            if self.nested:
                raise fw.FoldwiseError("--by takes no --nested. To nest, use --groups or --time.")
            data.column(self.by)

    @property
    def refits(self) -> float:
        """About how many times over these options resample the winner again."""
        return (self.by is not None) + 1.5 * self.learning_curve

    def estimate(self, study: fw.Study) -> StudyEstimate:
        return study.estimate(
            by=self.by,
            require=self.require,
            nested=self.nested,
            rule=self.rule,
            percent=self.percent,
            level=self.level,
        )

    def compare(self, study: fw.Study) -> Comparison:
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
        refit_all: After its test, refit the winner on every row, and --save that.
        save_study: Save the study to this file.
        store: Keep each fit in this file as it ends. Run again, and only the rest is computed.
        timeout: The most seconds for one fit.
        scheduler: The address of a Dask scheduler to run the fits on.
    """

    report: str | None = None
    save: str | None = None
    refit_all: bool = False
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
        foldwise tune churn.csv --target churn --seconds 60 --refit-all --save churn.fw
        foldwise tune cars.csv --target mpg --grid knn.k=1:11 --grid knn.kernel=optimal

    Args:
        file: A CSV, TSV, Excel or Parquet file, or - for standard input.
        models: Models, with commas between. By default auto: a few unlike models, each taken as far
            as pays, and their ensemble.
        grid: Values for a model's or step's parameter: svm.cost=1,10,100, or knn.k=1:25, or a span
            to search, svm.cost=0.1..100:log. Give it once for each parameter.
        test: The share of rows set aside for the test. With 0 there is no test.
        json: Print the result as JSON.
    """
    limit = None if searching.seconds is None else TimeLimit(searching.seconds)
    # Only now, since loading the library counts against the limit.
    checked_level(deciding.level)
    cutoff = wanted_cutoff(deciding.cutoff, deciding.cost)
    if keeping.refit_all and not keeping.save:
        raise fw.FoldwiseError("--refit-all makes a model to save. Name its file with --save.")
    check_destinations([keeping.report, keeping.save, keeping.save_study, keeping.store], [file])
    chosen_models, steps = grids.tunable(names(models), names(fitting.steps), grid or [])
    frame, data = roles.dataset(file, reading, splitting.fold_column)
    train, held_out = data.split(test, fitting.seed) if test else (data, None)
    deciding.check(train)
    check_cutoff(cutoff, train)
    delivery = Delivery()
    with _workers(keeping.scheduler, fitting.workers) as workers:
        folds = splitting.chosen(train, frame)
        seconds = None
        if limit is not None:
            blends = chosen_models == "auto" if searching.ensemble is None else searching.ensemble
            seconds = limit.for_the_search(
                train,
                len(data),
                blends=blends,
                refits=deciding.refits + keeping.refit_all * bool(test) * len(data) / len(train),
                nested=deciding.nested,
                report=bool(keeping.report),
            )
        study = fw.tune(
            chosen_models,
            train,
            folds=folds,
            steps=steps,
            search=grids.search(searching.search, searching.candidates, seconds),
            ensemble=searching.ensemble,
            seconds=seconds,
            widen=searching.widen,
            check_independence=searching.check_independence,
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
    model = tested = saved = curve = None
    with delivery:
        if deciding.learning_curve:
            with delivery.attempt():
                curve = study.learning_curve(winner)
        if held_out or keeping.save or keeping.report:
            with delivery.attempt():
                model = study.fit(winner, cutoff=cutoff, calibrate=deciding.calibrate)
        if model is not None and held_out:
            with delivery.attempt():
                tested = model.evaluate(held_out)
        if model is not None and keeping.save:
            with delivery.attempt():
                saved = _save(model, keeping.save, data if keeping.refit_all else None)
        if keeping.report:
            with delivery.attempt():
                results = study, estimate, comparison, model, tested, curve
                made_by = report.command(file, keeping.timeout, saved)
                report.write(keeping.report, results, held_out, limit, made_by)
        output.tuned(
            study,
            estimate,
            comparison,
            model=model,
            test=tested,
            saved=saved,
            curve=curve,
            as_json=json,
        )


def _save(model: fw.FittedModel, path: str, all_rows: fw.Dataset | None) -> SavedModel:
    """The model as it was tested, or refitted on all the rows."""
    refitted = False
    if all_rows and len(all_rows) > len(model.training.rows):
        model, refitted = model.refit(all_rows), True
    model.save(path)
    return SavedModel(path, len(model.training.rows), refitted)


@contextmanager
def _workers(scheduler: str | None, cores: int | None) -> Iterator[WorkersLike]:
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
