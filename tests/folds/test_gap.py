"""What rolling splits leave out between a fit and its period."""

import datetime as dt

import numpy as np
import pytest
from made import refusal

import foldwise as fw

DAYS = np.repeat(np.arange(60), 2)


def sample(dated=True):
    time = np.datetime64("2024-01-01T07:10", "us") + DAYS.astype("m8[D]") if dated else DAYS
    return fw.Dataset({"t": time, "y": np.arange(120) + 0.5}, "y", time="t").sample


@pytest.mark.parametrize(
    ("gap", "days"),
    [(0, 0), (6, 3), (5, 3), ("3d", 3), ("72 hours", 3), ("1w", 7), (dt.timedelta(hours=36), 1)],
)
def test_the_gap_is_left_out_and_equal_times_stay_together(gap, days):
    plain = fw.folds.rolling(3).draw(sample(), 0)
    for split, whole in zip(fw.folds.rolling(3, gap=gap).draw(sample(), 0), plain, strict=True):
        np.testing.assert_array_equal(split.held_out, whole.held_out)
        np.testing.assert_array_equal(split.fitted, whole.fitted[: len(whole.fitted) - 2 * days])


@pytest.mark.parametrize(
    ("gap", "dated", "message"),
    [
        ("3 moons", True, "The units are"),
        (dt.timedelta(-1), True, "a duration such as"),
        (-1, True, "whole number"),
        ("3d", False, "these are numbers"),
        ("20d", True, "leaves nothing to fit"),
    ],
)
def test_a_gap_that_cannot_be_is_refused(gap, dated, message):
    with refusal(message):
        fw.folds.rolling(3, gap=gap).draw(sample(dated), 0)
