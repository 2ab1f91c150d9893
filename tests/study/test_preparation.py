"""What the default run makes of dates, text, codes and skewed targets, unasked."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from made import PRAISE, numbers, raw_frame, words

import foldwise as fw
from foldwise.steps.free_text import Text

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")


def auto(frame, **roles):
    return fw.tune("auto", fw.Dataset(frame, "y", **roles), folds=3, workers=1)


def test_a_raw_table_needs_only_its_target(monkeypatch, tmp_path):
    fits, fit = [], Text.fit
    monkeypatch.setattr(Text, "fit", lambda *given: fits.append(len(given[1])) or fit(*given))
    train, test = (
        raw_frame(2, 300, seed).select("when", "comment", "code", "y") for seed in (0, 1)
    )
    study = auto(train.with_columns(id=pl.int_range(300)))
    assert fits.count(200) == 3  # once in each fold, for all the models
    assert "Left out" in study.notes[0] and "Left out" not in words(study)

    model = study.fit("ensemble")
    assert sorted(model.features) == ["code", "comment", "when"]
    assert model.evaluate(test)["auc"].value > 0.8
    assert set(PRAISE) <= set(model.table("words").filter(pl.col("effect") > 0)["words"])
    model.save(tmp_path / "model.fw")
    assert fw.load(tmp_path / "model.fw").predict(test).equals(model.predict(test))
    blank = model.predict({"when": [None], "comment": [None], "code": [None]})
    assert 0.05 < blank["p_yes"][0] < 0.95


def days(count=500):
    rng, t = np.random.default_rng(0), np.arange(count)
    y = 100 + 0.1 * t + 10 * (t % 7 > 4) + rng.normal(size=count)
    return pl.DataFrame({"t": [dt.date(2022, 1, 1) + dt.timedelta(int(k)) for k in t], "y": y})


def test_a_trend_and_a_week_are_both_forecast():
    assert auto(days().head(400), time="t").fit().evaluate(days().tail(100))["rmse"].value < 1.5


def test_later_targets_do_not_change_earlier_predictions():
    frame = raw_frame(0, 300).drop_nulls("when").sort("when").with_row_index("n")
    frame = frame.with_columns(y=pl.col("y") + pl.col("n") / 20).drop("n")
    changed = frame.with_columns(y=pl.col("y") + 50 * (pl.int_range(pl.len()) > 220))
    steps = ["not_negative", "detrend", "text", "calendar", "clip"]
    before, after = (
        fw.tune("linear", fw.Dataset(f, "y", time="when"), steps=steps, folds=3).predictions()
        for f in (frame, changed)
    )
    assert before["predicted"].equals(after["predicted"])


def skewed(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    y = np.exp(x.sum(1) / 2 + 0.7 * rng.normal(size=rows))
    return pl.DataFrame(x, list("abc")).with_columns(y=y)


def test_a_skewed_target_gets_log_fits_that_add_up_and_no_prediction_is_negative():
    study, new = auto(skewed(1500, 0)), skewed(20_000, 1)
    table = study.table()
    logged = table.filter("log_target").sort("rmse").unique("model", keep="first")
    assert set(logged["model"]) == {"elastic_net", "neural_net", "boosting"}
    plain = table.filter(pl.col("log_target").is_null(), model="elastic_net").sort("rmse")
    assert logged.filter(model="elastic_net")["rmse"][0] < plain["rmse"].min()
    assert study.predictions(plain["candidate"][0])["predicted"].min() == 0
    for candidate in logged["candidate"]:
        predicted = study.fit(candidate).predict(new)["predicted"]
        assert predicted.sum() == pytest.approx(new["y"].sum(), rel=0.07)


def test_a_far_value_moves_every_model_by_a_bounded_amount():
    rng = np.random.default_rng(0)
    lat, long = 47.5 + rng.normal(size=300) / 10, -122.2 + rng.normal(size=300) / 10
    frame = pl.DataFrame({"lat": lat, "long": long, "y": 10 * (lat - long - 169.7)})
    study = auto(frame)
    far = {"lat": [0.0, 1e15, 47.5], "long": [0.0, -122.2, -1e15]}
    for name in study.table()["model"].unique():
        assert np.abs(numbers(study.fit(name).predict(far))).max() < 10 * frame["y"].std(), name


def test_the_users_steps_follow_ours_or_take_their_place():
    data = fw.Dataset(raw_frame(0), "y")
    study = fw.tune("auto", data, steps=["impute", fw.steps.text(components=0)], folds=2)
    steps = study.best(model="elastic_net").recipe.steps
    names = [step.component.name for step in steps]
    assert names == ["not_negative", "text", "calendar", "impute", "clip"]
    assert steps[1].settings == {"components": 0}
