"""Types that every layer shares."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# One value for each parameter of a model or step.
Settings: TypeAlias = dict[str, Any]
