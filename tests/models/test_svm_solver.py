"""The solver on tiny problems, whose working set is mostly padding."""

import numpy as np
import pytest
from sklearn.svm import SVC, SVR

from foldwise.components import Run
from foldwise.models.svm.cost_path import CostPath
from foldwise.models.svm.kernels import Kernel, Products

COSTS = [0.25, 1.0, 4.0, 16.0, 64.0]


@pytest.mark.parametrize("classifies", [True, False])
def test_it_never_takes_padding_for_a_variable(classifies):
    """After a step that is lost to rounding, or that ends at 0, no variable may want to rise."""
    for seed in range(1500):
        rng = np.random.default_rng(seed)
        rows = rng.integers(3, 16)
        x, gamma = rng.normal(size=(rows, 3)), rng.choice([0.01, 0.05, 0.3])
        if classifies:
            y = np.where(np.arange(rows) <= rows // 5, -1.0, 1.0)
            low, high, epsilon, peer = np.minimum(y, 0), np.maximum(y, 0), 0.0, SVC()
        else:
            y = rng.normal(size=rows)
            low, high, epsilon, peer = -np.ones(rows), np.ones(rows), 0.5, SVR(epsilon=0.5)
        path = CostPath(Products(x, radial=True, kernels=1), Run())
        path.use(Kernel("radial", gamma, 3))
        path.working[:] = 2**32 - 1  # Reading an unfilled place would now crash.
        *_, (b, bias) = path.solve(y, low, high, epsilon, COSTS)
        if seed % 30 == 0:
            peer.set_params(C=COSTS[-1], gamma=gamma, tol=1e-6).fit(x, y)
            expected = peer.decision_function(x) if classifies else peer.predict(x)
            np.testing.assert_allclose(path.cache @ b + bias, expected, atol=0.01)
