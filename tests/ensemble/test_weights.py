"""A blend's weights and calibration, against a general optimiser."""

import numpy as np
import pytest
from scipy.optimize import minimize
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
def test_the_calibration_finds_the_power_and_keeps_a_rare_class_rare(true_power):
    rng = np.random.default_rng(0)
    logs = log_softmax(rng.normal(size=(6000, 3)) - [0, 0, 2], axis=1)
    y = (true_power * logs + [0, 0.5, 0] + rng.gumbel(size=logs.shape)).argmax(1)

    def loss(values):
        return -log_softmax(values[0] * logs + values[1:], axis=1)[np.arange(6000), y].mean()

    sharpness, offsets = choosing.choose_calibration(logs, y, np.ones(6000))
    assert loss(np.r_[sharpness, offsets]) == pytest.approx(
        minimize(loss, np.ones(4)).fun, abs=2e-4
    )
    assert sharpness == pytest.approx(true_power, rel=0.1)
    shares = softmax(sharpness * logs + offsets, axis=1).mean(0)
    np.testing.assert_allclose(shares, np.bincount(y) / 6000, atol=0.003)
