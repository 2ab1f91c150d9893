"""Target encoding never teaches a model a level's effect upside down."""

import numpy as np
import pytest

import foldwise as fw
from foldwise.components import Run

SITE = np.repeat(np.arange(40), 6)
NAMES = [f"s{site}" for site in SITE]


def predictions(y, **roles):
    table = {"site": NAMES, "y": y}
    model = fw.fit("linear", fw.Dataset(table, "y", **roles), steps=["target_encode"])
    return model.predict(table)["predicted"].to_numpy()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("roles", [{}, {"groups": SITE}, {"time": np.arange(240)}], ids=list)
def test_it_keeps_its_sign(roles, seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=40)[SITE] + rng.normal(0, 0.05, 240)
    got = predictions(y, **roles)
    assert np.polyfit(y, got, 1)[0] > (-1e-9 if roles else 0.8)
    assert fw.metrics.rmse(y, got) < 1.05 * y.std()


@pytest.mark.parametrize("seed", range(6))
def test_levels_that_are_noise_are_never_learned_in_reverse(seed):
    y = np.random.default_rng(seed).normal(size=240)
    level_means = np.bincount(SITE, y)[SITE] / 6
    assert np.polyfit(level_means, predictions(y), 1)[0] > -1e-9


def test_the_means_are_weighted_and_shrunk():
    rng = np.random.default_rng(0)
    y, weights = SITE + rng.normal(size=240), rng.uniform(0.1, 3, 240)
    sample = fw.Dataset({"site": NAMES, "y": y}, "y", weights=weights).sample
    state, _ = fw.steps.target_encode.fit(sample, {"smoothing": 10.0}, Run())
    weights /= weights.mean()
    sums = np.bincount(SITE, weights * y) + 10 * np.average(y, weights=weights)
    np.testing.assert_allclose(
        fw.steps.target_encode.transform(state, sample.x).values[:, 0],
        (sums / (np.bincount(SITE, weights) + 10))[SITE],
    )
