"""Principal components."""

from typing import TYPE_CHECKING, Self, TypedDict

import numpy as np
lazy from sklearn.decomposition import PCA

from foldwise.arrays import Array, Settings
from foldwise.components import Choice, Parameter, Run, Spec, Tunable, switch
from foldwise.data.sample import Sample
from foldwise.data.table import Column, Table
from foldwise.errors import FitError, blaming
from foldwise.steps.encoding import encode
from foldwise.steps.step import Step, registered


class Projection(TypedDict):
    means: Array
    axes: Array  # columns by components


class Pca(Step[Projection]):
    """Replace the columns with their principal components, by scikit-learn's `PCA`.

    Args:
        components: How many to keep. By default, enough for `variance`.
        variance: The share of the variance to keep.
        scale: Whether to standardise numeric columns first.
    """

    name = "pca"
    parameters = (
        Parameter("components", None, "whole", low=1, simpler="lower", limit=min),
        Parameter("variance", 0.95, "real", low=0, high=1, above_low=True, simpler="lower"),
        switch("scale", True),
    )
    libraries = ("sklearn.decomposition",)

    if TYPE_CHECKING:

        def __call__(
            self,
            components: Tunable[int | None] = ...,
            variance: Tunable[float] = ...,
            scale: Tunable[bool] = ...,
        ) -> Spec[Self]: ...

    def preparation(self, settings: Settings) -> tuple[Choice[Step], ...]:
        return (encode.choose(scale=settings["scale"]),)

    def learn(self, sample: Sample, settings: Settings, run: Run) -> Projection:
        values, wanted = sample.x.values, settings["components"]
        if (wanted or 0) > min(values.shape):
            raise FitError(
                f"pca cannot make {wanted} components from {len(values)} rows and "
                f"{values.shape[1]} columns. Use fewer."
            )
        size = wanted or (settings["variance"] if settings["variance"] < 1 else None)
        solver = "covariance_eigh" if len(values) > 2 * values.shape[1] else "full"
        means = sample.row_weights @ values / len(values)
        centred = values - means
        if sample.weights is not None:
            # `PCA` takes no weights, and centres again. With each row's mirror image, that is idle.
            centred *= np.sqrt(sample.row_weights)[:, None]
            centred = np.vstack([centred, -centred])
        with blaming(self.name):
            fitted = PCA(size, svd_solver=solver).fit(centred)
        return {"means": means, "axes": fitted.components_[: len(values)].T.copy()}

    def transform(self, state: Projection, x: Table) -> Table:
        columns = [Column(f"PC{k + 1}") for k in range(state["axes"].shape[1])]
        return Table((x.values - state["means"]) @ state["axes"], columns)


pca = registered(Pca())
