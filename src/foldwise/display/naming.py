"""A candidate in words."""

from foldwise.arrays import Settings
from foldwise.display.document import number
from foldwise.io.saved import shown


def setting(params: Settings) -> str:
    """Such as `k = 5, weights = equal`."""
    return ", ".join(
        f"{name} = {number(v) if isinstance(v, float) else shown(v)}" for name, v in params.items()
    )


def described(model: str, params: Settings) -> str:
    """Such as `knn (k = 5)`."""
    return f"{model} ({setting(params)})" if params else model
