"""The calendar's parts, and the trend that is taken out of a target."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from made import refusal

import foldwise as fw


def prepared(train, new=None, **settings):
    frame = pl.DataFrame({"t": train, "y": np.arange(len(train)) + 0.5})
    model = fw.fit("baseline", fw.Dataset(frame, "y"), steps=[fw.steps.calendar(**settings)])
    x = model.pipeline.prepared(model.encode(frame if new is None else {"t": new}))
    return dict(zip(x.names, x.values.T, strict=True))


def times(every, count=400, start=dt.datetime(1969, 3, 1)):
    return pl.Series([start + i * every for i in range(count)])


@pytest.mark.parametrize("zone", [None, "America/New_York", "Asia/Kolkata"])
def test_parts_are_those_of_the_local_clock(zone):
    t = times(dt.timedelta(hours=31, minutes=10))
    t = t.dt.replace_time_zone("UTC").dt.convert_time_zone(zone) if zone else t
    parts = prepared(t)
    wanted = {
        "hour": t.dt.hour() + t.dt.minute() / 60,
        "weekday": t.dt.weekday(),
        "day of month": t.dt.day(),
        "day of year": t.dt.ordinal_day(),
        "month": t.dt.month(),
    }
    assert list(parts) == ["t", *(f"t ({name})" for name in wanted)]
    for name, values in wanted.items():
        np.testing.assert_allclose(parts[f"t ({name})"], values)


def test_new_times_are_moved_to_the_zone_of_training():
    t = times(dt.timedelta(hours=5), start=dt.datetime(2024, 1, 1))
    new = ["2024-07-01T23:00:00+00:00", None]
    for train in (t.dt.replace_time_zone("Asia/Tokyo"), t.dt.to_string("%FT%T+09:00")):
        parts = prepared(train, new)
        assert (parts["t (hour)"][0], parts["t (weekday)"][0]) == (8, 2)
        assert all(np.isnan(values[1]) for values in parts.values())


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/Toronto", "Australia/Melbourne"])
def test_offsets_that_change_with_summer_time_give_the_local_clock(zone):
    t = times(dt.timedelta(hours=29), start=dt.datetime(2023, 1, 1))
    t = t.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    np.testing.assert_allclose(prepared(t.dt.to_string("%FT%T%:z"))["t (hour)"], t.dt.hour())


def test_only_the_parts_that_mean_something_are_made():
    assert "t (hour)" not in prepared(times(dt.timedelta(days=1)))
    assert "t (weekday)" not in prepared(times(dt.timedelta(days=7)))
    month_ends = pl.date_range(dt.date(2020, 1, 1), dt.date(2023, 1, 1), "1mo", eager=True)
    assert list(prepared(month_ends.dt.month_end())) == ["t", "t (month)"]


def test_cycles_join_midnight_to_the_hour_before_and_skip_a_year_that_is_not_seen():
    parts = prepared(times(dt.timedelta(hours=1)), cycles=True)
    circle = np.column_stack([parts["t (hour, sin 1)"], parts["t (hour, cos 1)"]])
    assert np.ptp(np.linalg.norm(np.diff(circle, axis=0), axis=1)) < 1e-8
    assert not any("year" in name or "month" in name for name in parts)


def series(slope, days=400, seed=0):
    rng, t = np.random.default_rng(seed), times(dt.timedelta(days=1), days)
    week = 10.0 * (t.dt.weekday() > 5).to_numpy()
    return pl.DataFrame({"t": t, "y": slope * np.arange(days) + week + rng.normal(size=days)})


def test_trees_follow_a_trend_and_a_week_into_the_future(tmp_path):
    train, test = fw.Dataset(series(0.2), "y", time="t").split(0.25)
    forest = fw.models.forest(trees=30, mtry=5)
    flat = fw.fit(forest, train, steps=["calendar"])
    model = fw.fit(forest, train, steps=["detrend", "calendar"])
    assert model.evaluate(test)["rmse"].value < 1.5 < 8 < flat.evaluate(test)["rmse"].value
    model.save(tmp_path / "model.fw")
    assert fw.load(tmp_path / "model.fw").predict(test).equals(model.predict(test))
    with pytest.warns(fw.FoldwiseWarning):
        far = model.predict({"t": ["2500-01-01", None]})["predicted"]
    assert far[0] < 200 and 20 < far[1] < 45


def test_a_trend_that_does_not_forecast_is_not_followed():
    frame = series(0).with_columns(y=pl.col("y") + 30 * np.sin(np.arange(400) / 100))
    model = fw.fit("tree", fw.Dataset(frame, "y", time="t"), steps=["detrend"])
    assert model.pipeline.step_states[0]["slope"] == 0


def test_the_time_predicts_only_with_a_step_that_can_use_it():
    frame = series(0.2).with_columns(x=np.arange(400) % 3)
    data = fw.Dataset(frame, "y", time="t")
    assert fw.fit("linear", data).features == ["x"]
    assert fw.fit("linear", data, steps=["calendar"]).features == ["x", "t"]
    for ruled_out in ({"drop": "t"}, {"features": "x"}):
        data = fw.Dataset(frame, "y", time="t", **ruled_out)
        assert fw.fit("linear", data, steps=["calendar"]).features == ["x"]
    with refusal("add the step calendar"):
        fw.fit("linear", fw.Dataset(series(0.2), "y", time="t"))
    with refusal("Put it before scale"):
        fw.fit("linear", data, steps=["scale", "calendar"])
