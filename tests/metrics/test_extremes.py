"""Values at the ends of what a float can hold."""

import numpy as np
import pytest
from made import refusal

import foldwise as fw

RNG = np.random.default_rng(0)
TRUTH = RNG.normal(size=60)
PREDICTED = TRUTH + RNG.normal(size=60) / 2
SIZES = [1e-300, 1e-170, 1e170, 1e300]


@pytest.mark.parametrize("size", SIZES)
def test_a_metric_follows_the_unit_or_is_refused(size):
    powers = {"rmse": 1, "mae": 1, "mape": 0, "rse": 0, "r2": 0, "r2_corr": 0}
    scaled, plain = fw.evaluate(TRUTH * size, PREDICTED * size), fw.evaluate(TRUTH, PREDICTED)
    for name, power in powers.items():
        value = getattr(fw.metrics, name)(TRUTH * size, PREDICTED * size)
        got = np.array([value, scaled[name].low, scaled[name].high]) / size**power
        assert got == pytest.approx([plain[name].value, plain[name].low, plain[name].high])
    assert scaled.influential()["share"].to_list() == pytest.approx(
        plain.influential()["share"].to_list()
    )
    with refusal("mse is too large or too small"):
        fw.metrics.mse(TRUTH * size, PREDICTED * size)


def test_a_huge_value_that_is_predicted_exactly_hides_no_error():
    assert fw.metrics.rmse([1e300, 1], [1e300, 2]) == pytest.approx(0.5**0.5)


@pytest.mark.parametrize("size", SIZES)
def test_the_unit_of_the_weights_does_not_matter(size):
    weights = np.linspace(1, 3, 60)
    for name in ("kappa", "mcc", "auc", "f1"):
        metric, sides = getattr(fw.metrics, name), (TRUTH > 0, 1 * (PREDICTED > 0) == 1)
        assert metric(*sides, weights=weights * size) == pytest.approx(
            metric(*sides, weights=weights)
        )
    with refusal("Divide the weights"):
        fw.roc(TRUTH > 0, PREDICTED, weights=weights * size)


def test_infinite_scores_rank_as_large_ones_do():
    infinite = np.where(np.abs(PREDICTED) > 1, np.copysign(np.inf, PREDICTED), PREDICTED)
    ours, theirs = (fw.roc(TRUTH > 0, score) for score in (infinite, infinite.clip(-9, 9)))
    assert ours.auc == theirs.auc
    assert ours.average_precision == theirs.average_precision
    assert ours.partial_auc(specificity=(0.5, 1)) == theirs.partial_auc(specificity=(0.5, 1))
    assert ours.best_cutoff().sensitivity == theirs.best_cutoff().sensitivity
    assert ours.plot().lines
    certain = fw.roc([0, 0, 1, 1], [-np.inf, -np.inf, np.inf, np.inf]).best_cutoff()
    assert certain.sensitivity.value == certain.specificity.value == 1
    with refusal("from 0 to 1"):
        fw.metrics.brier(TRUTH > 0, infinite)
    with refusal("missing in row 2"):
        fw.metrics.auc([0, 1], [0, np.nan])
