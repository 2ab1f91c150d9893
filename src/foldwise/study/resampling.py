"""Draw a study's splits, and refuse those on which its metric or models cannot work."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldwise.arrays import unique
from foldwise.data.sample import Sample
from foldwise.data.strata import Units, start_times
from foldwise.errors import FoldwiseError, listing
from foldwise.folds import Scheme, rolling, vfold
from foldwise.folds.splits import Resamples, Split, require_enough_rows
from foldwise.folds.supplied import FoldsLike, as_scheme
from foldwise.metrics.metric import Metric
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.models.capabilities import HasOutOfBag
from foldwise.search.space import Space

_FEWEST_ROWS = 4


def default_folds(sample: Sample, wanted: int | None = None) -> int:
    """Those wanted, or else ten, or fewer where each is large enough to give a steady score."""
    wanted = wanted or (10 if len(sample) <= 20_000 else 5 if len(sample) <= 200_000 else 3)
    units = len(Units(sample)) if sample.time is None else len(unique(start_times(sample))) - 1
    return max(min(wanted, units), 2)


def default_splits(
    sample: Sample, metric: Metric, seed: int, wanted: Scheme | int | None = None
) -> tuple[Resamples, list[str]]:
    """The default splits. Folds are made fewer if the metric would be undefined in one of them."""
    if isinstance(wanted, Scheme):
        if not _problem(resamples := wanted.draw(sample, seed), sample, metric):
            return resamples, []
        wanted = None
    make, usual = (vfold if sample.time is None else rolling), default_folds(sample, wanted)
    for v in range(usual, 1, -1):
        if not _problem(resamples := make(v).draw(sample, seed), sample, metric):
            why = f"Used {v} folds, not {usual}, so that {metric.name} is defined in each."
            return resamples, [why] * (v < usual)
    return make(usual).draw(sample, seed), []


def draw(
    folds: FoldsLike | None,
    sample: Sample,
    metrics: Sequence[Metric],
    seed: int,
    default: Scheme | int | None = None,
) -> tuple[Resamples, list[str]]:
    """The splits, and notes on them. `default` is what to try first if the user gave none."""
    if folds is None or len(sample) < _FEWEST_ROWS:
        require_enough_rows(sample)
    timed, metric = sample.time is not None, metrics[0]
    if folds is None:
        resamples, notes = default_splits(sample, metric, seed, default)
    else:
        resamples, notes = as_scheme(folds, timed).draw(sample, seed), []
    _refuse_pooled_ranks(resamples, metrics)
    # A label metric that some folds leave undefined is pooled, so only the whole must have it.
    judged = replace(resamples, method="pooled") if metric.needs == "label" else resamples
    if problem := _problem(judged, sample, metric):
        raise FoldwiseError(problem)
    counts = np.bincount(sample.y, minlength=sample.classes) if sample.classes else np.empty(0)
    if resamples.has_spread and not timed:
        first = [split for split in resamples if split.repeat == 0]
        for label, count in zip(sample.labels, counts, strict=True):
            if 0 < count < len(first):
                notes.append(
                    f'The class "{label}" has {count} rows, so it is in only {count} of the '
                    f"{len(first)} folds."
                )
    return resamples, notes


def _is_defined(metric: Metric, truth: Truth) -> bool:
    """Whether even perfect predictions would have a score."""
    if truth.classes:
        perfect = Predictions.of_shares(np.eye(truth.classes)[truth.y][None], truth.positive)
    else:
        perfect = Predictions(truth.y[None])
    return not np.isnan(metric.values(truth, perfect)[0])


def _suspect(split: Split, sample: Sample) -> bool:
    y = sample.y[split.held_out]
    return (
        not np.bincount(y, minlength=sample.classes).all()
        if sample.classes
        else not y.all() or y.min() == y.max()
    )


def _refuse_pooled_ranks(resamples: Resamples, metrics: Sequence[Metric]) -> None:
    for metric in metrics:
        if resamples.is_pooled and metric.needs == "score":
            raise FoldwiseError(
                f"{metric.name} cannot be used with leave-one-out: a row alone has no rank, and "
                "pooled across splits even the baseline scores 0. "
                "Use accuracy, log_loss or brier, or vfold."
            )


def _problem(resamples: Resamples, sample: Sample, metric: Metric) -> str | None:
    if resamples.is_pooled and metric.needs == "score":
        return f"{metric.name} needs more than one row in a fold. Use fewer folds."
    if not metric.builtin:
        return None
    whole = [Split(0, 0, resamples.scored_rows)]
    for split in whole if resamples.is_pooled else resamples:
        if _suspect(split, sample) and not _is_defined(
            metric, Truth.of(sample).rows(split.held_out)
        ):
            return _explain(split, sample, metric)
    return None


def _explain(split: Split, sample: Sample, metric: Metric) -> str:
    start = f"{metric.name} is undefined in fold {split.id}"
    if not sample.classes:
        return f"{start}: {metric.undefined}. Choose another metric, such as rmse or mae."
    absent = np.flatnonzero(np.bincount(sample.y[split.held_out], minlength=sample.classes) == 0)
    rarest = min(absent, key=lambda label: np.count_nonzero(sample.y == label))
    members = sample.y == rarest
    most = len(unique(sample.groups[members])) if sample.groups is not None else members.sum()
    where = f" in {most} groups" if sample.groups is not None else ""
    fewer = f"Use at most {most} folds" if most > 1 else "Add rows of it"
    return (
        f"{start}, which has no row of the class {listing([sample.labels[rarest]])}. "
        f"That class has {members.sum()} rows{where}. "
        f"{fewer}, merge rare classes, or use accuracy."
    )


def check_out_of_bag(spaces: Sequence[Space]) -> None:
    for space in spaces:
        if not isinstance(space.model.component, HasOutOfBag):
            raise FoldwiseError(
                f"{space.label} has no out-of-bag rows here; only a forest or bagging on all the "
                "columns does. Use vfold."
            )
        for step in space.steps:
            if getattr(step.component, "sees_target", False):
                raise FoldwiseError(
                    f"The step {step.component.name} sees the target of the out-of-bag rows, so "
                    "their score would be too good. Use vfold."
                )
