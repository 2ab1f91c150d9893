"""The solver on tiny problems, whose working set is mostly padding."""

import numpy as np
import pytest
from sklearn.svm import SVC

from foldwise.components import Run
from foldwise.models.svm.cost_path import TOLERANCE, CostPath
from foldwise.models.svm.kernels import Kernel, Products
from foldwise.models.svm.solver import SOLVED, Problem, advance


def path_for(x):
    path = CostPath(Products(x, radial=True, kernels=1), Run())
    path.use(Kernel("radial", 0.05, 3))
    path.working[:] = 2**32 - 1  # Reading an unfilled place would now crash.
    return path


def test_a_step_that_leaves_nothing_able_to_rise_does_not_reach_into_the_padding():
    """The first variable reaches its bound by a step too small to move the second off its own."""
    path, high = path_for(np.eye(2)), np.array([1.0, 1024.0])
    problem = Problem(
        b=np.array([np.nextafter(1, 0), 1024]),
        residual=np.array([1.0, -1.0]),
        low=np.zeros(2),
        high=high,
        diagonal=path.diagonal,
        epsilon=0.0,
        rows=path.cache,
        slot=path.slot,
        floor=np.empty(2),
        ceiling=np.empty(2),
        working=path.working,
        counts=np.zeros(2, np.int64),
    )
    assert advance(problem, path.sub, TOLERANCE, path.newcomers, Run().stop) == SOLVED
    np.testing.assert_array_equal(problem.b, high)


@pytest.mark.parametrize("rows", range(3, 18))
def test_a_class_of_very_few_rows_is_solved_as_libsvm_solves_it(rows):
    x = np.random.default_rng(rows).normal(size=(rows, 3))
    y, path = np.where(np.arange(rows) <= rows // 5, -1.0, 1.0), path_for(x)
    *_, (b, bias) = path.solve(y, np.minimum(y, 0), np.maximum(y, 0), 0.0, [0.25, 4.0, 64.0])
    expected = SVC(C=64, gamma=0.05, tol=1e-6).fit(x, y).decision_function(x)
    np.testing.assert_allclose(path.cache @ b + bias, expected, atol=0.01)


@pytest.mark.parametrize("gamma", [1e-4, 0.05, 3.0])
def test_the_single_precision_kernel_is_numpys(gamma):
    base = -np.random.default_rng(0).exponential(10, (7, 301)).astype(np.float32)
    base[0, 0] = 0
    radial = Kernel("radial", gamma, 3)
    quick, plain = radial.finish(base.copy()), radial.finish(base.astype(float))
    assert quick[0, 0] == 1
    np.testing.assert_allclose(quick, plain, rtol=1e-5, atol=0)
    np.testing.assert_allclose(quick, plain, rtol=0, atol=2e-7)
