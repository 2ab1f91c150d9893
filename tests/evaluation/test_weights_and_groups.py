"""A weight of k gives the values of k copies. Copies in one group leave an error as it was."""

import numpy as np
import pytest
from made import numbers

import foldwise as fw

RNG = np.random.default_rng(0)
ROWS = 300
CHANCE = RNG.random(ROWS)
TRUTH = 1 * (RNG.random(ROWS) < CHANCE)
CALLED = 1 * (CHANCE > 0.42)
COUNTS = RNG.integers(0, 4, ROWS)
COPIES, FIVE_TIMES = np.repeat(np.arange(ROWS), COUNTS), np.tile(np.arange(ROWS), 5)


@pytest.mark.parametrize(
    "table",
    [
        lambda rows, **roles: fw.roc(TRUTH[rows], CHANCE[rows], **roles).table(),
        lambda rows, **roles: fw.roc(TRUTH[rows], CHANCE[rows], **roles).calibration()[
            "predicted", "observed"
        ],
        lambda rows, **roles: fw.confusion(TRUTH[rows], CALLED[rows], **roles).table()[["value"]],
        lambda rows, **roles: fw.evaluate(TRUTH[rows], CHANCE[rows], **roles).table()[["value"]],
    ],
    ids=["curve", "calibration", "confusion", "numbers"],
)
def test_a_weight_is_so_many_copies(table):
    weighted = table(slice(None), weights=COUNTS)
    np.testing.assert_allclose(numbers(weighted), numbers(table(COPIES)), atol=1e-12)


def test_a_row_of_no_weight_is_absent():
    assert fw.metrics.mape([0, 2], [1, 1], weights=[0, 1]) == 0.5
    result = fw.evaluate([1.0, 2, 3], [9.5, 2, 4], weights=[0, 1, 1])
    assert result.influential(1)["row"].to_list() == [2]
    assert result.plot().collections


def test_copies_in_a_group_leave_intervals_and_tests_alone():
    once = fw.confusion(TRUTH, CALLED)
    grouped = fw.confusion(TRUTH[FIVE_TIMES], CALLED[FIVE_TIMES], groups=FIVE_TIMES)
    for other in (grouped, fw.confusion(TRUTH, CALLED, weights=np.full(ROWS, 0.01))):
        for name in ("accuracy", "sensitivity", "npv"):
            assert (other[name].low, other[name].high) == pytest.approx(
                (once[name].low, once[name].high)
            )
        assert other.p_mcnemar == pytest.approx(once.p_mcnemar)
        assert np.log(other.p_no_information) == pytest.approx(np.log(once.p_no_information))
    bins = fw.roc(TRUTH[FIVE_TIMES], CHANCE[FIVE_TIMES], groups=FIVE_TIMES).calibration()
    plain = fw.roc(TRUTH, CHANCE).calibration()
    np.testing.assert_allclose(numbers(bins.drop("rows")), numbers(plain.drop("rows")))


def test_bowkers_test_with_groups():
    truth, called = np.random.default_rng(1).integers(3, size=(2, ROWS))
    grouped = fw.confusion(truth[FIVE_TIMES], called[FIVE_TIMES], groups=FIVE_TIMES)
    assert grouped.p_mcnemar == pytest.approx(fw.confusion(truth, called).p_mcnemar)


def test_a_perfect_rate_still_has_an_interval():
    grouped = fw.confusion(TRUTH[FIVE_TIMES], TRUTH[FIVE_TIMES], groups=FIVE_TIMES)["sensitivity"]
    assert grouped.low == pytest.approx(fw.confusion(TRUTH, TRUTH)["sensitivity"].low)
    assert grouped.low < 1


def test_a_paired_test_uses_the_groups_of_either_curve():
    truth, score, other = TRUTH[FIVE_TIMES], CHANCE[FIVE_TIMES], CALLED[FIVE_TIMES]
    told, untold = fw.roc(truth, score, groups=FIVE_TIMES), fw.roc(truth, other)
    once = fw.roc(TRUTH, CHANCE).test(fw.roc(TRUTH, CALLED))
    assert untold.test(told).p == pytest.approx(told.test(untold).p)
    assert told.test(untold).statistic == pytest.approx(once.statistic, rel=0.02)


def test_intervals_cover_with_few_groups_and_one_group_gives_none():
    rng, groups, covered = np.random.default_rng(0), np.repeat(np.arange(6), 20), np.zeros(2)
    for _ in range(150):
        shift = rng.normal(size=6)[groups]
        error = fw.evaluate(np.zeros(120), 9 + shift + rng.normal(size=120), groups=groups)["mae"]
        called = shift + rng.normal(size=120) > 0
        right = fw.confusion(np.ones(120, bool), called, groups=groups)["accuracy"]
        covered += [error.low <= 9 <= error.high, right.low <= 0.5 <= right.high]
    assert (covered >= 135).all()
    assert np.isnan(fw.evaluate(TRUTH, CHANCE, groups=np.zeros(ROWS))["rmse"].low)
