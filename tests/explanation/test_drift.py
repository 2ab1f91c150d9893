"""Drift finds real shifts, and seldom raises a false alarm."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from made import TASKS, mixed, mixed_frame

import foldwise as fw
from foldwise.explanation.shifts import Side, _gaps, _p_value


def source(rows, seed):
    """Columns of the kinds that trouble a test: skewed, tied, rare, blank, and of many levels."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return pl.DataFrame(
        {
            "x": x,
            "idle": rng.normal(size=rows),
            "skewed": rng.lognormal(sigma=2, size=rows),
            "count": rng.poisson(0.3, rows),
            "rare": (rng.random(rows) < 0.03) * 1.0,
            "gappy": pl.Series(np.where(rng.random(rows) < 0.1, np.nan, x), nan_to_null=True),
            "shade": rng.choice(["red", "green", "blue"], rows),
            "town": [f"t{i}" for i in np.minimum(rng.zipf(1.5, rows), 500)],
            "y": 2 * x + rng.normal(size=rows),
        }
    )


@pytest.fixture(scope="module")
def model():
    data = fw.Dataset(source(1000, 0), "y")
    return fw.tune(fw.models.elastic_net(penalty=0.01), data, folds=3, workers=1).fit()


def alarms(make, seeds, **roles):
    """How many models, each with its own training rows, flag further rows from their source."""
    count = 0
    for seed in range(seeds):
        train, new = make(seed)
        count += fw.fit("baseline", fw.Dataset(train, "y", **roles)).drift(new).drifted
    return count


@pytest.mark.parametrize(("trained", "new"), [(40, 3000), (1500, 1), (1500, 12), (400, 400)])
def test_rows_from_the_training_source_are_seldom_flagged(trained, new):
    assert alarms(lambda seed: (source(trained, seed), source(new, 1000 + seed)), 40) <= 2


def test_half_a_deviation_is_found_in_its_own_column(model):
    runs = [model.drift(source(500, s).with_columns(pl.col("idle") + 0.5)) for s in range(1, 21)]
    assert all("idle" in run.shifted for run in runs)
    assert sum(len(run.shifted) > 1 or run.predictions.shifted for run in runs) <= 1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (pl.col("x") * 1000, "middle half|of rows are"),
        (pl.col("idle") * 0.5, "middle half|of rows are"),
        (pl.when(pl.col("idle") > -1).then("x"), "of rows are blank, against 0%"),
        (pl.col("gappy").fill_null(pl.col("x")), "0% of rows are blank"),
        (pl.lit(None, pl.Float64).alias("count"), "100% of rows are blank"),
        (pl.lit(0.1).alias("idle"), "now always 0.1"),
        (pl.col("shade").replace("red", "rouge"), 'is new|are "red"'),
        (pl.when(pl.col("x") < 1.6).then("shade").otherwise(pl.lit("mauve")), "is new"),
        (pl.when(pl.col("x") < 0).then("shade").otherwise(pl.lit("red")), 'of rows are "red"'),
        (pl.when(pl.col("x") < 1.6).then("idle").otherwise(777), "of rows are (above|at least)"),
    ],
)
def test_each_kind_of_shift_is_named(model, change, words):
    found = model.drift(source(500, 1).with_columns(change))
    assert found.shifted == [change.meta.output_name()]
    assert found.table()["change"].str.contains(words)[0]


def test_a_column_that_was_constant_counts():
    frame = source(300, 0).select("x", "y", flag=pl.lit(1.0))
    model = fw.fit("tree", fw.Dataset(frame, "y", features=["x", "flag"]))
    assert not model.drift(frame).drifted
    assert model.drift(frame.with_columns(flag=(pl.col("x") < 1) * 1.0)).shifted == ["flag"]


def test_the_shift_that_matters_comes_first_and_moves_the_predictions(model):
    found = model.drift(source(500, 1).with_columns(pl.col("x") + 0.6, pl.col("idle") + 3))
    assert found.shifted == ["x", "idle"] and found.predictions.shifted
    assert found.table()["size"][0] < found.table()["size"][1]
    assert "2 of 8 columns have shifted" in repr(found)
    assert [label.get_text() for label in found.plot().get_yticklabels()][:2] == ["x", "idle"]


@pytest.mark.parametrize("classes", TASKS.values(), ids=TASKS)
@pytest.mark.parametrize("name", ["forest", "svm"])
def test_an_overfitted_models_predictions_are_not_flagged(name, classes, tmp_path):
    spec = fw.models.svm(cost=10.0) if name == "svm" else fw.models.forest(trees=20, mtry=2)
    metric = "accuracy" if classes else "rmse"
    fw.tune(spec, mixed(classes), metric=metric, folds=3, workers=1).fit().save(tmp_path / "m.fw")
    model, new = fw.load(tmp_path / "m.fw"), mixed_frame(classes, 3000, seed=5)
    assert not model.drift(new).drifted
    assert model.drift(new.filter(pl.col("income [€], net") > 0.5)).predictions.shifted


def test_later_dates_alone_are_no_shift():
    def days(first):
        when = [date(2024, 1, 1) + timedelta(first + i) for i in range(400)]
        trend = (first + np.arange(400)) / 20
        return source(400, first).select("x", when=pl.Series(when), y=pl.col("y") + trend)

    data = fw.Dataset(days(0), "y", features=["x", "when"])
    model = fw.tune("linear", data, folds=3, workers=1).fit()
    assert not model.drift(days(400)).drifted
    assert model.drift(days(400).with_columns(when=date(1970, 1, 1))).shifted == ["when"]
    gaps = days(400).with_columns(pl.when(pl.col("x") > 0).then("when"))
    assert model.drift(gaps).shifted == ["when"]


def sites(count, seed):
    """Two columns and a rate of blanks belong to the site, and one to the row."""
    rng, site = np.random.default_rng(seed), np.arange(30 * count) // 30
    noise = rng.normal(size=(4, len(site)))
    blank = (rng.random(count) < 0.3)[site]
    return pl.DataFrame(
        {
            "site": site + 1000 * seed,
            "height": rng.normal(size=count)[site] + noise[0] / 2,
            "kind": rng.choice(list("abcde"), count)[site],
            "gappy": pl.Series(np.where(blank, np.nan, noise[1]), nan_to_null=True),
            "own": noise[2],
            "y": noise[3],
        }
    )


@pytest.mark.parametrize("named", [True, False])
def test_new_groups_are_no_shift(named):
    def make(seed):
        new = sites(8, 100 + seed)
        return sites(20, seed), new if named else new.drop("site")

    assert alarms(make, 30, groups="site") <= 1
    assert alarms(make, 5, features=["height", "kind", "gappy"]) == 5
    train, new = make(0)
    model = fw.fit("baseline", fw.Dataset(train, "y", groups="site"))
    assert model.drift(new.with_columns(pl.col("own") + 1)).shifted == ["own"]


def test_weights():
    def weighted(rows, seed):
        return source(rows, seed).select("x", "idle", "y", w=pl.col("x").exp().clip(0.2, 5))

    assert alarms(lambda s: (weighted(500, s), weighted(500, 99 + s)), 20, weights="w") <= 1
    model = fw.fit("linear", fw.Dataset(weighted(2000, 0), "y", weights="w"))
    new = weighted(2000, 1)
    in_proportion = np.random.default_rng(0).choice(2000, 300, p=new["w"] / new["w"].sum())
    assert not model.drift(new.drop("w")).drifted
    assert not model.drift(new[in_proportion].drop("w")).drifted
    assert model.drift(new.with_columns(w=1 / pl.col("w"))).shifted == ["x"]
    ignored = new.with_columns(idle=9.0, w=0.0)
    assert not model.drift(pl.concat([new, ignored])).drifted


def test_a_model_with_no_study_names_the_way_to_test_its_predictions():
    found = fw.fit("linear", mixed(0)).drift(mixed(0, seed=1))
    assert found.predictions.p_value is None and "study.fit()" in repr(found)
    with pytest.raises(fw.FoldwiseError, match="no rows to compare"):
        fw.fit("linear", mixed(0)).drift(mixed_frame(0).clear())


@pytest.mark.parametrize(
    ("first", "of", "second", "among"),
    [(0, 100, 8000, 100_000), (3, 1000, 4, 20), (50, 500, 100, 500), (0, 5000, 1, 1)],
)
def test_shares_are_compared_much_as_by_fishers_test(first, of, second, among):
    from scipy.stats import hypergeom

    exact = 2 * hypergeom.sf(second - 1, of + among, first + second, among)
    sides = Side(np.array([first / of]), of), Side(np.array([second / among]), among)
    assert 0.6 * exact < _p_value(_gaps(*sides)) < 20 * exact


def test_a_summary_stays_small():
    x = np.random.default_rng(0).normal(size=(30_000, 4))
    summary = fw.fit("baseline", fw.Dataset(x, x[:, 0] + x[:, 1])).training.summary
    assert sum(np.asarray(part).nbytes for part in summary.values()) < 2500


def test_the_mean_prediction_follows_the_weights_on_both_sides():
    rows = source(1000, 0).select("x", "y", w=pl.when(pl.col("x") > 0).then(9.0).otherwise(1.0))
    found = fw.tune("linear", fw.Dataset(rows, "y", weights="w"), folds=3).fit().drift(rows)
    assert found.predictions.after == pytest.approx(found.predictions.before, abs=0.02)


def test_rows_with_blank_groups_are_not_one_group():
    rows = source(1000, 0).select("y", x=pl.int_range(1000) // 5 / 7, g=pl.int_range(1000) // 5)
    model = fw.fit("linear", fw.Dataset(rows, "y", groups="g"))
    new = rows.filter(pl.col("g") > 120).with_columns(g=pl.lit(None, pl.Int64))
    assert model.drift(new).table().equals(model.drift(new.drop("g")).table())
