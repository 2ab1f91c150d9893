"""`fw.load`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from foldwise.data.dataset import Dataset
from foldwise.ensemble import blend  # noqa: F401 - a saved model may name it
from foldwise.errors import FoldwiseError
from foldwise.fitted.model import FittedModel
from foldwise.io import container
from foldwise.io.replacing import FilePath
from foldwise.io.saved import Trusted, full_name
from foldwise.metrics.custom import MetricLike, as_metric
from foldwise.persistence.migrations import migrated
lazy from foldwise.study.study import Study


def load(
    path: FilePath,
    *,
    data: Dataset | None = None,
    trusted: Iterable[object] = (),
    metrics: Iterable[MetricLike] = (),
) -> Any:  # With a union, no script could call `predict` or `best` before a check of the type.
    """Open a saved model or study. No code in the file is run.

    Only the file knows which it is. For a type checker, write `model: fw.FittedModel = ...`.

    Args:
        path: A file from `model.save` or `study.save`.
        data: For a study: the `Dataset` that it was tuned on, so that it can refit.
        trusted: Code that you vouch for, or its full names: your own `Family` or `Step`, or a
            class or function in a wrapped estimator. Only scikit-learn's own are trusted
            by default.
        metrics: For a study: its custom metrics, so that it can compute new intervals with them.

    Examples:
        >>> fw.fit("linear", fw.Dataset("data/mtcars.csv", "mpg")).save("cars.fw")
        >>> fw.load("cars.fw").name
        'linear'
    """
    vouched = _by_name([trusted] if isinstance(trusted, str | type) else trusted)
    given = {metric.name: metric for metric in map(as_metric, metrics)}
    try:
        with Path(path).expanduser().open("rb") as stream, container.refusing_damage():
            saved = migrated(container.read(stream))
            if saved["kind"] == "model":
                return FittedModel.from_saved(saved, vouched)
            study = Study.from_saved(saved, vouched, given)
    except FoldwiseError as error:
        raise FoldwiseError(f'Cannot open "{path}". {error}') from None
    except OSError as error:
        raise FoldwiseError(f'Cannot open "{path}": {error.strerror}. Check the path.') from None
    if data is not None:
        study.attach(data)
    return study


def _by_name(trusted: Iterable[object]) -> Trusted:
    found: dict[str, object] = {}
    for one in trusted:
        if isinstance(one, str):
            found.setdefault(one, None)
        else:
            code = one if hasattr(one, "__name__") else type(one)
            found[full_name(code)] = code
    return found
