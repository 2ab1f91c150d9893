"""Ranges and sets hold the truth as often as they say, on rows that the study never saw."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made import TASKS, mixed, mixed_frame, raw_frame, refusal
from sklearn.linear_model import LogisticRegression

import foldwise as fw


def tuned(table, model="linear", folds=5, **roles):
    return fw.tune(model, fw.Dataset(table, "y", **roles), folds=folds, workers=1).fit()


def ranges(model, table, level=0.9):
    """Whether each row is covered, and each range's width."""
    answers = model.predict(table, interval=level)
    low, high, y = answers["low"].to_numpy(), answers["high"].to_numpy(), np.asarray(table["y"])
    assert (low <= high).all()
    return (low <= y) & (y <= high), high - low


def line(rows, seed, noise=lambda table, rng: rng.normal(size=len(table["a"]))):
    rng = np.random.default_rng(seed)
    table = {"a": rng.normal(size=rows), "b": rng.uniform(-1, 1, rows)}
    table["kind"] = rng.choice(["calm", "still", "wild"], rows)
    return table | {"y": 3 * table["a"] + noise(table, rng)}


def test_with_few_rows_the_ends_are_held_out_errors_at_their_conformal_ranks():
    study = fw.tune("linear", fw.Dataset(line(39, 0), "y", features=["a"]), folds=3, workers=1)
    held_out, model = study.predictions(), study.fit()
    assert not model.track_record.conformal.spread.factors
    errors = np.sort(held_out["truth"] - held_out["predicted"])
    [(predicted, low, high)] = model.predict({"a": [0.3]}, interval=0.9).rows()
    np.testing.assert_allclose([low - predicted, high - predicted], errors[[1, 37]])


def test_coverage_is_right_on_average_over_small_tables():
    new = line(1000, 99)
    covered = [ranges(tuned(line(120, seed)), new)[0].mean() for seed in range(30)]
    assert 0.89 < np.mean(covered) < 0.92


@pytest.mark.parametrize("column", ["b", "kind"])
def test_ranges_are_wider_where_errors_are_larger(column):
    def is_noisy(table):
        return table["b"] > 0.3 if column == "b" else table["kind"] == "wild"

    def noise(table, rng):
        return rng.normal(size=len(table["a"])) * np.where(is_noisy(table), 4, 1)

    new = line(6000, 1, noise)
    covered, widths = ranges(tuned(line(2500, 0, noise)), new)
    noisy = is_noisy(new)
    assert widths[noisy].mean() > 2.5 * widths[~noisy].mean()
    assert 0.85 < covered[noisy].mean() < 0.94
    assert 0.87 < covered[~noisy].mean() < 0.94


def test_ranges_are_lopsided_as_the_errors_are_and_nest_by_level():
    def noise(table, rng):
        return rng.exponential(size=len(table["a"]))

    model, new = tuned(line(1500, 0, noise)), line(4000, 1, noise)
    answers = model.predict(new, interval=0.9)
    above, below = answers["high"] - answers["predicted"], answers["predicted"] - answers["low"]
    assert above.mean() > 1.25 * below.mean()
    assert 0.88 < ranges(model, new)[0].mean() < 0.92
    for level in (0.5, 0.8, 0.89):
        inner = model.predict(new, interval=level)
        assert (inner["low"] >= answers["low"]).all() and (inner["high"] <= answers["high"]).all()
        assert abs(ranges(model, new, level)[0].mean() - level) < 0.035


def test_a_target_that_is_never_negative_has_no_negative_range():
    table = line(300, 0)
    model = tuned(table | {"y": np.maximum(table["y"], 0)})
    answers = model.predict({"a": [-3.0, 2.0], "b": [0, 0], "kind": ["calm"] * 2}, interval=0.9)
    assert answers["predicted"][0] < 0
    assert answers["low"].to_list()[0] == answers["high"].to_list()[0] == 0 < answers["low"][1]


def test_an_exact_fit_has_ranges_of_no_width():
    table = {"a": np.arange(60) % 3, "y": np.arange(60) % 3 * 1.5}
    covered, widths = ranges(tuned(table, "tree"), table)
    assert covered.all() and widths.max() < 1e-12


def test_weights_decide_which_errors_count():
    def weighted(rows, seed):
        rng, table = np.random.default_rng(seed), line(rows, seed + 10)
        heavy = rng.random(rows) < 0.2
        table["y"] += heavy * rng.normal(size=rows) * 4
        return table | {"w": np.where(heavy, 20.0, 1.0)}

    new = weighted(5000, 1)
    covered, _ = ranges(tuned(weighted(2000, 0), weights="w"), new)
    assert 0.87 < np.average(covered, weights=new["w"]) < 0.93
    assert covered.mean() > 0.96


def grouped(groups, size, seed):
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(groups), size)
    a, mark = rng.normal(size=len(group)), rng.normal(size=groups)[group]
    y = a + 2 * rng.normal(size=groups)[group] + rng.normal(size=len(group))
    return {"a": a, "mark": mark, "group": group, "y": y}


def test_ranges_cover_on_new_groups():
    new, knn = grouped(500, 4, 99), fw.models.knn(k=5)
    models = [tuned(grouped(40, 20, seed), knn, groups="group") for seed in range(20)]
    assert 0.88 < np.mean([ranges(model, new)[0].mean() for model in models]) < 0.95


@pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")
def test_ranges_cover_on_later_rows_whose_errors_have_grown():
    def series(seed):
        table = line(1650, seed)
        day = np.arange(1650)
        noise = np.random.default_rng(seed + 50).normal(size=1650) * day / 400
        return pl.DataFrame(table | {"day": day, "y": table["y"] + noise})

    covered = [
        ranges(tuned(table[:1500], folds=None, time="day"), table[1500:])[0].mean()
        for table in map(series, range(12))
    ]
    assert 0.85 < np.mean(covered) < 0.93


def test_too_high_a_level_is_refused_with_the_highest_on_offer():
    table = line(24, 0)
    for folds in (4, fw.folds.vfold(4, repeats=5)):
        model = tuned(table, folds=folds)
        with refusal("The highest level on offer is 0.92."):
            model.predict(table, interval=0.95)
        assert ranges(model, table, 0.92)[0].mean() > 0.9
    few_groups = grouped(5, 60, 0)
    with refusal("too few independent rows"):
        tuned(few_groups, groups="group").predict(few_groups, interval=0.99)


@pytest.mark.parametrize("level", [0, 1, 90, -0.5, float("nan"), "0.9", True])
def test_a_level_is_between_0_and_1(level):
    with refusal("between 0 and 1, such as 0.9"):
        tuned(line(40, 0)).predict(line(3, 1), interval=level)


def test_a_model_without_held_out_errors_names_the_way_to_them():
    with refusal("fw.tune(model, data).fit()"):
        fw.fit("linear", mixed(0)).predict(mixed(0), interval=0.9)
    folder = "tests/persistence/format-1"
    with refusal("saved by foldwise 0.2.0"):
        fw.load(f"{folder}/linear-numbers.fw").predict(f"{folder}/train.csv", interval=0.9)
    wrapped = fw.models.wrap(LogisticRegression())
    with refusal('metric=["accuracy", "auc"]'):
        fw.tune(wrapped, mixed(4), folds=3, workers=1).fit().predict(mixed(4), interval=0.9)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("model", "calibrate"), [("lda", None), ("lda", "sigmoid"), (fw.models.svm(cost=1), None)]
)
def test_sets_of_labels_cover_with_the_likeliest_first(classes, model, calibrate):
    frame = mixed_frame(classes, 4000).drop("count", "shade")
    frame = frame.with_columns(frame["income [€], net"] + frame["2nd score"].reverse().fill_null(0))
    study = fw.tune(model, fw.Dataset(frame[:1000], "y"), folds=4, workers=1)
    answers = study.fit(calibrate=calibrate).predict(frame[1000:], interval=0.9)
    sets = answers["possible"].to_list()
    assert 0.88 < np.mean([y in own for y, own in zip(frame["y"][1000:], sets, strict=True)]) < 0.93
    assert (answers["possible"].list.first() == answers["predicted"]).mean() > 0.99
    assert 1 <= answers["possible"].list.len().min() < answers["possible"].list.len().max()


def test_below_a_models_accuracy_its_least_sure_rows_have_an_empty_set():
    def easy(seed):
        table = line(2000, seed)
        return table | {"y": table["y"] + 9 * table["a"] > 0}

    model, new = tuned(easy(0), "logistic"), easy(1)
    answers = model.predict(new, interval=0.9)
    sizes, doubt = answers["possible"].list.len(), -(answers["p_True"] - 0.5).abs()
    assert doubt.filter(sizes == 0).min() > doubt.filter(sizes == 1).max()
    assert (
        0.88
        < np.mean([y in own for y, own in zip(new["y"], answers["possible"], strict=True)])
        < 0.92
    )
    assert model.predict(new, interval=0.995)["possible"].list.len().min() == 1


def test_sets_cover_by_weight_on_new_groups():
    def table(groups, seed):
        rows = grouped(groups, 10, seed)
        return rows | {"y": rows["y"] > 0, "w": np.where(abs(rows["a"]) < 0.5, 8.0, 1.0)}

    new, covered = table(400, 99), []
    for seed in range(10):
        model = tuned(table(100, seed), "lda", groups="group", weights="w")
        sets = model.predict(new, interval=0.9)["possible"].to_list()
        hits = [y in own for y, own in zip(new["y"], sets, strict=True)]
        covered.append(np.average(hits, weights=new["w"]))
    assert 0.88 < np.mean(covered) < 0.93


@pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")
@pytest.mark.parametrize("classes", TASKS.values(), ids=TASKS)
def test_the_default_run_gives_the_same_intervals_from_a_file(classes, tmp_path):
    frame = raw_frame(classes)
    model = fw.tune("auto", fw.Dataset(frame, "y"), workers=1).fit()
    new = raw_frame(classes, 30, seed=1)
    expected = model.predict(new, interval=0.8)
    model.save(tmp_path / "model.fw")
    opened = fw.load(tmp_path / "model.fw")
    assert opened.predict(new, interval=0.8).equals(expected)
    assert opened.predict(new[:0], interval=0.8).schema == expected.schema
    new.write_parquet(tmp_path / "new.parquet")
    opened.predict_file(tmp_path / "new.parquet", tmp_path / "out.csv", interval=0.8)
    written = pl.read_csv(tmp_path / "out.csv")
    if classes:
        assert written["possible"].equals(expected["possible"].list.join("|"))
    else:
        np.testing.assert_allclose(written["low", "high"], expected["low", "high"])


def test_a_refit_keeps_its_ranges_though_its_levels_are_numbered_afresh():
    def noise(table, rng):
        return rng.normal(size=len(table["a"])) * np.where(table["kind"] == "wild", 4, 1)

    table = pd.DataFrame(line(900, 0, noise))
    model = tuned(table)
    more = pd.concat([table, table[:20].assign(kind="able")], ignore_index=True)
    refitted = model.refit(fw.Dataset(more, "y"))
    np.testing.assert_allclose(ranges(refitted, table)[1], ranges(model, table)[1], rtol=0.02)
