"""`fw.load`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from foldwise.errors import FoldwiseError
from foldwise.io import container
from foldwise.io.replacing import FilePath
from foldwise.metrics.custom import as_metric
from foldwise.persistence.model import load_model


def load(
    path: FilePath, *, data: Any = None, trusted: Iterable[Any] = (), metrics: Iterable[Any] = ()
) -> Any:
    """Open a saved model or study. No code in the file is run.

    Args:
        path: A file from `model.save` or `study.save`.
        data: For a study: the `Dataset` that it was tuned on, so that it can refit.
        trusted: Classes or functions in a wrapped estimator that you vouch for, or their full
            names. Only scikit-learn's own are trusted by default.
        metrics: For a study: its custom metrics, so that it can compute new intervals with them.
    """
    names = {
        one if isinstance(one, str) else f"{one.__module__}.{one.__name__}"
        for one in ([trusted] if isinstance(trusted, str) else trusted)
    }
    given = {metric.name: metric for metric in map(as_metric, metrics)}
    try:
        with Path(path).expanduser().open("rb") as stream, container.refusing_damage():
            saved = container.read(stream)
            if saved["kind"] == "model":
                return load_model(saved, names)
            from foldwise.persistence.study import load_study

            study = load_study(saved, names, given)
    except FoldwiseError as error:
        raise FoldwiseError(f'Cannot open "{path}". {error}') from None
    except OSError as error:
        raise FoldwiseError(f'Cannot open "{path}": {error.strerror}. Check the path.') from None
    if data is not None:
        study.attach(data)
    return study
