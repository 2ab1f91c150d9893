import numpy as np
import pytest
from scipy import stats

from foldwise.inference.cross_validation import (
    Uncertainty,
    allowing_for_more_rows,
    allowing_for_unseen_errors,
    class_noise,
    fit_noise,
    rank_freedom,
    skewness,
    tail_index,
)
from foldwise.inference.paired import Difference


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


def test_probabilities_show_how_noisy_a_classifier_is():
    rng = np.random.default_rng(0)
    chance = rng.uniform(size=20_000)
    truth, neighbour = (rng.uniform(size=(2, 20_000)) < chance).astype(int)
    assert class_noise(truth, np.c_[1 - chance, chance], None) == pytest.approx(0, abs=0.05)
    assert class_noise(truth, np.c_[1 - neighbour, neighbour], None) == 1


def test_the_tail_index_is_that_of_the_errors_unless_the_target_is_bounded():
    rng = np.random.default_rng(0)
    pareto, nothing = rng.pareto(2, 40_000) + 1, np.zeros(40_000)
    target = pareto * rng.choice([-1, 1], 40_000)
    assert tail_index(target, nothing, 40_000) == pytest.approx(1 / 2, abs=0.05)
    twice = tail_index(np.tile(target, 2), np.tile(nothing, 2), 40_000)
    assert twice == pytest.approx(tail_index(target, nothing, 40_000))
    assert tail_index(rng.uniform(size=40_000), pareto, 40_000) < 0.01
    assert tail_index(target[:40], nothing[:40], 40) == tail_index(nothing, nothing, 40_000) == 0


def test_the_tail_index_follows_the_weights():
    rng = np.random.default_rng(0)
    long, short = rng.pareto(2, 20_000) + 1, rng.pareto(8, 20_000) + 1
    target, nothing = np.r_[long, short] * rng.choice([-1, 1], 40_000), np.zeros(40_000)

    def index(*weights):
        return tail_index(target, nothing, 40_000, np.repeat(weights, 20_000))

    assert index(0.3, 0.3) == pytest.approx(tail_index(target, nothing, 40_000))
    assert index(1, 1e-6) == pytest.approx(1 / 2, abs=0.07)
    assert index(1e-6, 1) < 1 / 7


def test_only_a_long_tail_moves_the_worse_end():
    def rmse(index, rows=200):
        return allowing_for_unseen_errors(2.0, 0, 1, index, rows, 0.95)

    assert 2 == rmse(0.3) < rmse(0.5, 20_000) < rmse(0.5) < rmse(0.7) == rmse(np.inf)
    r2 = allowing_for_unseen_errors(0.6, 1, 2, 0.5, 200, 0.95)
    assert 1 - r2 == pytest.approx(0.4 * (rmse(0.5) / 2) ** 2)


@pytest.mark.parametrize("luck", [-4, -1, 0, 0.5, 1, 4])
@pytest.mark.parametrize("value", [-3, -0.5, 0, 0.5, 3])
def test_a_difference_has_an_interval_that_holds_it_and_agrees_with_its_p(value, luck):
    gap = Difference(value, 1.0, 50, luck)
    low, high = gap.interval(0.95)
    assert low <= value <= high
    assert (gap.p < 0.05) == (not low <= 0 <= high)
