import numpy as np
import pytest
from scipy import stats

from foldwise.inference.cross_validation import (
    Uncertainty,
    allowing_for_more_rows,
    fit_noise,
    rank_freedom,
    skewness,
)


def test_the_jackknife_gives_the_skewness_of_a_mean():
    losses = np.random.default_rng(0).lognormal(size=50)
    without_each = (losses.sum() - losses) / 49
    assert skewness(without_each) == pytest.approx(stats.skew(losses) / np.sqrt(50))
    assert skewness(np.ones(5)) == 0


def test_noise_is_the_share_of_the_error_that_the_fit_adds():
    signal, noise, added = np.random.default_rng(0).normal(size=(3, 50_000))
    truth = signal + noise
    assert fit_noise(truth, signal, None) == pytest.approx(0, abs=0.02)
    assert fit_noise(truth, signal + added / 2, None) == pytest.approx(2 * 0.25 / 1.25, abs=0.02)
    assert fit_noise(truth, truth, None) == 0


def test_the_rarest_class_sets_the_freedom():
    assert rank_freedom(np.array([100, 100])) == pytest.approx(198)
    assert rank_freedom(np.array([10_000, 0, 10])) == pytest.approx(9, abs=0.1)


@pytest.mark.parametrize(("bounds", "sign"), [((0, np.inf), 1), ((-np.inf, 1), -1)])
def test_only_the_long_side_grows_with_the_skew(bounds, sign):
    even, skewed = (
        Uncertainty(0.05, 99, 100, skewness=skew).interval(0.5, bounds, 0.95)[::sign]
        for skew in (0, 0.5 * sign)
    )
    assert skewed[0] == even[0]
    assert sign * skewed[1] > sign * even[1]


def test_only_a_model_with_skill_is_expected_to_gain_from_the_held_out_rows():
    def end(value):
        return allowing_for_more_rows(value, value, perfect=0, chance=10, held_out_ratio=0.25)

    assert (end(10), end(11), end(0)) == (10, 11, 0)
    assert end(5) == pytest.approx(5 / 1.25**0.5)
