"""`fw.tune` and `fw.fit`."""

from typing import Any

from foldwise.data.dataset import Dataset
from foldwise.display.progress import progress_bar
from foldwise.errors import FoldwiseError
from foldwise.folds.supplied import as_scheme
from foldwise.search.space import Space
from foldwise.study import arguments
from foldwise.study.fitted import FittedModel, fit_model
from foldwise.study.procedure import Procedure
from foldwise.study.study import Study


def tune(
    models: Any,
    data: Dataset,
    *,
    folds: Any = None,
    metric: Any = None,
    steps: Any = None,
    search: Any = None,
    widen: bool | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: bool | None = None,
) -> Study:
    """Score every candidate of every model on the same splits.

    Args:
        models: One model, a list, or a dict of name to model. A name such as `"forest"` is that
            model with its default search space, and `"auto"` is the default set of models.
        data: The training rows. A test set is refused.
        folds: A scheme from `fw.folds`, a number of folds, or a scikit-learn splitter. By default,
            10 folds; fewer for large tables; rolling splits if the data has a time.
        metric: One metric, or a list whose first picks the winner. By default `auc` for two
            classes, `accuracy` for more and `rmse` for numbers.
        steps: Preparation from `fw.steps`, or scikit-learn transformers, learned in each fold.
        search: `"grid"`, `"random"`, `"bayes"`, `"race"`, or one of `fw.search` with its options.
            By default grid, or random if there are spans.
        widen: Whether to extend a grid whose best value is on its edge. By default, only the
            default spaces are extended.
        seed: Fixes the folds, the search and every fit.
        workers: How many cores to use; by default, all. It never changes a result.
        progress: Whether to show a progress bar. By default, on a terminal or in a notebook.
    """
    data, automatic = (
        arguments.training_data(data, "tune"),
        isinstance(models, str) and models == "auto",
    )
    entries = [] if automatic else arguments.as_entries(models)
    specs, metrics = arguments.as_steps(steps), arguments.as_metrics(metric)
    components = [*(entry.family for entry in entries), *(spec.component for spec in specs)]
    data, notes = arguments.settle_task(data, components, metrics), list[str]()
    if automatic:
        entries, notes = arguments.default_entries(data.sample)
    if not metrics:
        pooled = (
            folds is not None and as_scheme(folds, data.sample.time is not None).method == "pooled"
        )
        metrics = [
            arguments.default_metric(data, not pooled and all(e.family.ranks for e in entries))
        ]
    arguments.check_metrics(metrics, data)
    procedure = Procedure(entries, specs, metrics, folds, search, widen, seed, workers)
    with progress_bar(progress) as report:
        return Study(data, procedure, procedure.run(data.sample, report), notes)


def fit(
    model: Any, data: Dataset, *, steps: Any = None, seed: int = 0, workers: int | None = None
) -> FittedModel:
    """Fit one fixed setting on all the rows, with no resampling.

    Args:
        model: A model with one value for each parameter, or its name for the defaults.
        data: The training rows. A test set is refused.
        steps: Preparation from `fw.steps`, or scikit-learn transformers.
        seed: Fixes anything random in the fit.
        workers: How many cores to use; by default, all.
    """
    entry, specs = arguments.as_entry(model), arguments.as_steps(steps)
    components = [entry.family, *(spec.component for spec in specs)]
    data = arguments.settle_task(arguments.training_data(data, "fit"), components, [])
    space = Space(entry.label, entry.spec, specs, default=False)
    if space.size > 1:
        raise FoldwiseError(
            f"fit takes one setting, and this has {space.size}. Use fw.tune, then study.fit()."
        )
    params = next(space.grid())
    return fit_model(entry.label, params, space.recipe(params), data, seed, workers)
