"""`fw.tune` and `fw.fit`."""

from dataclasses import replace
from numbers import Real

from foldwise.data.dataset import Dataset, training_data
from foldwise.display.progress import progress_bar
from foldwise.engine.clock import Clock
from foldwise.engine.parallel.budget import WorkersLike
from foldwise.errors import FoldwiseError
from foldwise.fitted.model import FittedModel, fit_model
from foldwise.folds.supplied import FoldsLike
from foldwise.io.replacing import FilePath
from foldwise.process_state import PROCESS
from foldwise.study import arguments
from foldwise.study.arguments import MetricsLike, ModelLike, ModelsLike, SearchLike, StepsLike
from foldwise.study.dependence import IndependenceCheck, suspects
from foldwise.study.preparation import with_raw_columns
from foldwise.study.procedure import Procedure
from foldwise.study.study import Study


def tune(
    models: ModelsLike,
    data: Dataset,
    *,
    folds: FoldsLike | None = None,
    metric: MetricsLike | None = None,
    steps: StepsLike | None = None,
    search: SearchLike | None = None,
    ensemble: bool | None = None,
    seconds: float | None = None,
    widen: bool | None = None,
    check_independence: bool = True,
    seed: int = 0,
    workers: WorkersLike = None,
    store: FilePath | None = None,
    timeout: float | None = None,
    progress: bool | None = None,
) -> Study:
    """Score every candidate of every model on the same splits.

    Args:
        models: One model, a list, or a dict of name to model. A name such as `"forest"` is that
            model with its default search space, and `"auto"` is the default run: a few unlike
            models, each taken as far as pays, and their ensemble.
        data: The training rows. A test set is refused.
        folds: A scheme from `fw.folds`, a number of folds, or a scikit-learn splitter. By default,
            10 folds (5 for `"auto"`); fewer for large tables; rolling splits if there is a time.
        metric: One metric, or a list whose first picks the winner. By default `auc` for two
            classes, `accuracy` for more and `rmse` for numbers.
        steps: Preparation from `fw.steps`, or scikit-learn transformers, learned in each fold.
        search: `"grid"`, `"random"`, `"bayes"`, `"race"`, or one of `fw.search` with its options.
            By default grid, or random if there are spans.
        ensemble: Whether to add the model `"ensemble"`, a weighted blend of the candidates. By
            default only `"auto"` has it.
        seconds: The time for this call and the winner's `fit()` together. Cheap models go first,
            and `"auto"` uses what it does not need on further settings.
        widen: Whether to extend a grid whose best value is on its edge. By default, only the
            default spaces are extended.
        check_independence: Whether to check that the score holds for new values of a column that
            looks like a subject or a site, and for later dates. It adds at most a fifth.
        seed: Fixes the folds, the search and every fit.
        workers: How many cores to use; by default, all. Or a Dask `Client`. It never changes a
            result.
        store: A file that keeps each fit's result as it ends. Run again, and only what it lacks
            is computed.
        timeout: The most seconds for one fit. A candidate that takes longer fails.
        progress: Whether to show progress. By default there is a bar on a terminal or in a
            notebook, and elsewhere a line now and then once the run has taken 30 seconds.

    Examples:
        >>> cars = fw.Dataset("data/mtcars.csv", "mpg")
        >>> study = fw.tune(fw.models.knn(k=[3, 5, 25]), cars, folds=4)
        >>> study.table()["k"].to_list()
        [3, 5, 25]
        >>> study.best().params["k"] < 25
        True
    """
    for name, limit in {"timeout": timeout, "seconds": seconds}.items():
        if limit is not None and not (isinstance(limit, Real) and 0 < limit < 1e7):
            raise FoldwiseError(f"{name} is a number of seconds above 0, not {limit!r}.")
    clock = None if seconds is None else Clock(seconds)
    data = training_data(data, "tune")
    automatic = isinstance(models, str) and models == "auto"
    entries = [] if automatic else arguments.as_entries(models)
    specs, metrics = arguments.as_steps(steps), arguments.as_metrics(metric)
    components = [*(entry.family for entry in entries), *(spec.component for spec in specs)]
    data, notes = arguments.settle_task(data, components, metrics), list[str]()
    is_default_run = automatic and search is None
    data = with_raw_columns(data, None if is_default_run else [s.component for s in specs])
    if automatic and not is_default_run:
        entries, notes = arguments.default_entries(data.sample)
    metrics = arguments.settle_metrics(metrics, data, folds, all(e.family.ranks for e in entries))
    procedure = Procedure(
        entries=entries,
        steps=specs,
        metrics=metrics,
        folds=folds,
        search=search,
        widen=widen,
        seed=seed,
        workers=workers,
        store=store,
        timeout=timeout,
        ensemble=automatic if ensemble is None else ensemble,
        seconds=seconds,
    )
    check = IndependenceCheck(suspects(data) if check_independence else [], clock)
    check.reserve_time()
    with progress_bar(progress) as report:
        tuned = procedure.run(data.sample, report, clock)
    tuned = replace(tuned, dependence=check.run(tuned.results, workers))
    notes += check.notes
    PROCESS.interrupted_fits.clear()
    return Study(data, tuned, procedure, notes)


def fit(
    model: ModelLike,
    data: Dataset,
    *,
    steps: StepsLike | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> FittedModel:
    """Fit one fixed setting on all the rows, with no resampling.

    Args:
        model: A model with one value for each parameter, or its name for the defaults.
        data: The training rows. A test set is refused.
        steps: Preparation from `fw.steps`, or scikit-learn transformers.
        seed: Fixes anything random in the fit.
        workers: How many cores to use; by default, all.

    Examples:
        >>> cars = fw.Dataset("data/mtcars.csv", "mpg", features=["wt"])
        >>> model = fw.fit("linear", cars)
        >>> round(model.predict({"wt": [3.0]})["predicted"][0], 2)
        21.25
    """
    data, fixed = arguments.one_setting(model, steps, data, "fit")
    return fit_model(fixed.label, fixed.params, fixed.recipe, data, seed, workers)
