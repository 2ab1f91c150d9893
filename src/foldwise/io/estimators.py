"""Other libraries' objects, sealed by skops, which builds only types that are trusted."""

import sys
from collections.abc import Collection, Iterator
from importlib import metadata
from typing import Any
lazy import io
lazy import zipfile

import numpy as np
lazy import skops.io

from foldwise.errors import FoldwiseError, listing
from foldwise.io.bounds import CHECKS

# Beyond skops' own list, which has scikit-learn's estimators.
_ALLOWED = frozenset(
    {
        *CHECKS,
        "builtins.object",
        "collections.OrderedDict",
        "numpy.dtype",
        "sklearn.calibration._CalibratedClassifier",
        "sklearn.calibration._SigmoidCalibration",
        "sklearn.calibration._TemperatureScaling",
        "sklearn.compose._column_transformer._RemainderColsList",
        "sklearn.compose._column_transformer.make_column_selector",
        "sklearn.feature_selection._mutual_info.mutual_info_classif",
        "sklearn.feature_selection._mutual_info.mutual_info_regression",
        "sklearn.feature_selection._univariate_selection.chi2",
        "sklearn.feature_selection._univariate_selection.f_classif",
        "sklearn.feature_selection._univariate_selection.f_regression",
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
        "sklearn.utils._bunch.Bunch",
    }
)
_LIBRARIES = {"sklearn": "scikit-learn", "lightgbm": "lightgbm", "xgboost": "xgboost"}


def parts(value: object, seen: dict[int, object] | None = None) -> Iterator[object]:
    """A value, and every object that it holds."""
    seen = {} if seen is None else seen
    if id(value) in seen:
        return
    seen[id(value)] = value
    yield value
    if isinstance(value, dict):
        held = list(value.values())
    elif isinstance(value, np.ndarray):
        held = list(value.flat) if value.dtype == object else []
    elif isinstance(value, list | tuple | set):
        held = list(value)
    else:
        held = [] if isinstance(value, type) else list(getattr(value, "__dict__", {}).values())
    for item in held:
        yield from parts(item, seen)


def _versions(value: object) -> dict[str, str]:
    packages = {type(part).__module__.partition(".")[0] for part in parts(value)}
    found = {name: getattr(sys.modules.get(name), "__version__", None) for name in sorted(packages)}
    # Arrays and frames keep their meaning from one version to the next.
    stable = {"foldwise", "numpy", "pandas", "polars", "scipy"}
    return {name: str(version) for name, version in found.items() if version and name not in stable}


def _installed(package: str) -> str | None:
    """A package that the file names is imported only if it is one that we know."""
    if package in _LIBRARIES:
        try:
            return str(__import__(package).__version__)
        except ImportError:
            return None
    if package in sys.modules:
        return str(getattr(sys.modules[package], "__version__", None))
    return next(map(metadata.version, metadata.packages_distributions().get(package, [])), None)


def seal(value: object, described: str) -> dict[str, Any]:
    """`described` is what a user would need to make it again."""
    try:
        data = skops.io.dumps(value)
        unnamed = [n for n in skops.io.get_untrusted_types(data=data) if n.endswith("<lambda>")]
    except Exception as error:
        raise FoldwiseError(
            f"{described} cannot be saved without pickle ({error}). Use a built-in model or step."
        ) from None
    if unnamed:
        raise FoldwiseError(f"{described} holds a lambda, which cannot be saved. Give it a def.")
    return {
        "described": described,
        "versions": _versions(value),
        "skops": np.frombuffer(data, np.uint8),
    }


def unseal(sealed: dict[str, Any], trusted: Collection[str]) -> Any:
    described, data = sealed["described"], sealed["skops"].tobytes()
    for package, saved in sealed["versions"].items():
        if (installed := _installed(package)) != saved:
            name = _LIBRARIES.get(package, package)
            raise FoldwiseError(
                f"Its estimator was saved under {name} {saved}, and this machine has "
                f"{installed or 'no version of it'}. Install {name}=={saved}, or refit {described}."
            )
    try:
        _check_size(data)
        types = skops.io.get_untrusted_types(data=data)
        if unknown := [name for name in types if name not in _ALLOWED and name not in trusted]:
            raise FoldwiseError(
                f"Its estimator holds {listing(unknown)}, which could run code. If you trust the "
                f"file, open it with trusted={unknown} (--trust)."
            )
        value = skops.io.loads(data, trusted=types)
    except FoldwiseError:
        raise
    except Exception as error:
        raise FoldwiseError(
            f"Its estimator cannot be rebuilt ({error}). Refit {described}."
        ) from None
    for part in parts(value):
        for kind in type(part).__mro__:
            if check := CHECKS.get(f"{kind.__module__}.{kind.__name__}"):
                check(part)
    return value


def _check_size(data: bytes) -> None:
    """skops writes a zip file too, and uncompressed, so it cannot be larger unpacked."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > len(data):
            raise ValueError("it is compressed twice")
