"""A blend's weights and sharpness, against a general optimiser."""

import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax, softmax

from foldwise.ensemble import weights as choosing


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("seed", range(4))
def test_the_weights_are_the_most_probable(classes, seed, monkeypatch):
    monkeypatch.setattr(choosing, "_LEAST_WEIGHT", 0)
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=300) + rng.normal(size=(4, 300)) * [[0.3], [0.5], [1], [4]]
    fits = 1 / (1 + np.exp(noise - 1)) if classes else noise
    rows = rng.exponential(size=300)
    rows /= rows.mean()

    def objective(logits):
        blend = softmax(logits)
        loss = rows @ choosing.losses_of(blend @ fits, classes)
        loss /= 1 if classes else 2 * (fits**2 @ rows).min() / 300
        return loss - choosing._PRIOR_ROWS * log_softmax(logits).mean()

    plain = softmax(minimize(objective, np.zeros(4)).x)
    np.testing.assert_allclose(choosing.choose_weights(fits, 7 * rows, classes), plain, atol=3e-3)


def test_perfect_equal_and_wild_members_do_no_harm():
    errors = np.random.default_rng(0).normal(size=50)
    fits = np.array([errors, errors, errors * 1e40])
    np.testing.assert_allclose(choosing.choose_weights(fits, np.ones(50), 0), [0.5, 0.5, 0])
    fits = np.array([errors * 0, errors * 0, errors])
    np.testing.assert_allclose(choosing.choose_weights(fits, np.ones(50), 0), [0.5, 0.5, 0])


@pytest.mark.parametrize("true_power", [0.5, 1, 2])
def test_the_sharpness_is_the_most_probable(true_power):
    rng = np.random.default_rng(0)
    logs = log_softmax(rng.normal(size=(3000, 3)), axis=1)
    y = (true_power * logs + rng.gumbel(size=logs.shape)).argmax(1)

    def objective(power):
        loss = -log_softmax(power * logs, axis=1)[np.arange(3000), y].sum()
        return loss + choosing._SHARPNESS_FIRMNESS * (power - 1) ** 2 / 2

    found = choosing.choose_sharpness(logs, y, np.ones(3000))
    assert found == pytest.approx(minimize_scalar(objective).x, abs=5e-3)
    assert found == pytest.approx(true_power, rel=0.15)
