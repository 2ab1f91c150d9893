"""The blocked solve and the slopes against their plain twins, and what the pilot fits choose."""

import numpy as np
import pytest
from made import mixed, planted
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge

import foldwise as fw
from foldwise.components import Run
from foldwise.models.inputs import inputs_of
from foldwise.models.kernel import laplace, pilot, ridge
from foldwise.models.kernel.ridge import kernel_ridge


def plain_kernel(a, b):
    return np.exp(-np.sqrt(cdist(a, b, "sqeuclidean") + laplace.ROUNDING))


def problem(rows):
    rng = np.random.default_rng(0)
    points = rng.normal(0, 0.1, (rows, 6)).astype(np.float32)
    points[-3:] = points[0]
    return points, rng.normal(size=(rows, 2)).astype(np.float32), rng.uniform(0.2, 3, rows)


def state_of(data, **settings):
    return kernel_ridge.fit(data.sample, [kernel_ridge.choose(**settings).settings], Run())[0]


@pytest.mark.parametrize("rows", [5, 128, 300])
def test_the_solve_equals_scikit_learns(rows):
    points, targets, weights = problem(rows)
    peer = KernelRidge(alpha=0.1, kernel="precomputed")
    peer.fit(plain_kernel(points, points), targets, sample_weight=weights)
    found = laplace.solve(points, targets, weights, 0.1, Run())
    np.testing.assert_allclose(found, peer.dual_coef_, atol=1e-3 * np.abs(found).max())


def test_the_factor_of_all_rows_holds_the_fit_of_the_first():
    points, targets, weights = problem(300)
    factor = laplace.Cholesky(points, weights, 0.1, Run())
    alone = laplace.solve(points[:200], targets[:200], weights[:200], 0.1, Run())
    np.testing.assert_allclose(factor.solve(targets, 200), alone, atol=1e-3 * np.abs(alone).max())


def test_the_slopes_equal_finite_differences():
    centres, coefficients, weights = problem(60)

    def fit(points):
        return plain_kernel(points, centres) @ coefficients

    slopes = [(fit(centres + nudge) - fit(centres - nudge)) / 2e-6 for nudge in 1e-6 * np.eye(6)]
    expected = np.average(np.square(slopes).sum(2), axis=1, weights=weights)
    found = laplace.squared_slopes(centres, coefficients, centres, weights)
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_the_model_is_kernel_ridge_on_its_scaled_inputs():
    weights = np.arange(160) % 4 + 1
    data = mixed(0, weights=weights)
    state, sample = state_of(data, penalty=0.3), data.sample
    points = inputs_of(state["coding"], sample.x)[:, state["used"]] * state["scales"]
    kernel, mean = plain_kernel(points, points), np.average(sample.y, weights=weights)
    peer = KernelRidge(alpha=0.3, kernel="precomputed")
    peer.fit(kernel, sample.y - mean, sample_weight=weights / weights.mean())
    found = kernel_ridge.predict([state], sample.x, Run()).values[0, :, 0]
    np.testing.assert_allclose(found, peer.predict(kernel) + mean, atol=1e-3)


def test_the_columns_that_matter_get_the_weight():
    weights = kernel_ridge.importance(state_of(planted(400, 30, seed=0)), "weight", 30)
    assert weights.sum() == pytest.approx(1)
    assert weights[:5].min() > 5 * weights[5:].max()


def test_a_noisier_target_gets_a_higher_penalty():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(400, 3)), rng.normal(size=400)
    clean, noisy = (state_of(fw.Dataset(x, np.sin(x[:, 0]) + size * noise)) for size in (0, 3))
    assert noisy["penalty"] > 50 * clean["penalty"]


def test_the_saved_centres_are_bounded_in_rows_and_inputs(monkeypatch):
    monkeypatch.setattr(pilot, "_MOST_CELLS", 2000)
    monkeypatch.setattr(pilot, "_SHARE_KEPT", 1.0)
    assert state_of(planted(900, 60, seed=0), centres=100)["centres"].shape == (100, 20)


def test_drawn_centres_stand_for_all_rows_and_keep_heavy_rows_and_rare_classes():
    y, weights = np.arange(20_000) % 100 == 0, np.ones(20_000)
    weights[1:11] = 500
    sample = fw.Dataset(np.arange(20_000.0)[:, None] % 7, y, weights=weights).sample
    rows, drawn = ridge._draw_centres(sample, 1000, seed=0)
    assert set(range(1, 11)) <= set(rows)
    assert y[rows].sum() > 60
    assert np.average(y[rows], weights=drawn) == pytest.approx(200 / weights.sum(), rel=0.2)


def test_many_copies_of_a_few_rows_are_solved_at_the_least_penalty():
    x = np.random.default_rng(0).integers(2, size=(1500, 2)).astype(float)
    data = fw.Dataset(x, x @ [1.0, 2.5], task="regression")
    found = kernel_ridge.predict([state_of(data, penalty=1e-12)], data.sample.x, Run())
    np.testing.assert_allclose(found.values[0, :, 0], data.sample.y, atol=0.01)
