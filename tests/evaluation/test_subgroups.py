import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made import TASKS, mixed, mixed_frame, refusal, words

import foldwise as fw


def with_roles(classes, seed):
    rng = np.random.default_rng(seed)
    return mixed_frame(classes, 400, seed).with_columns(
        w=rng.integers(4, size=400), clinic=rng.integers(20, size=400)
    )


@pytest.mark.parametrize("classes", TASKS.values(), ids=TASKS)
def test_each_subgroup_is_scored_as_its_rows_alone_would_be(classes):
    """With weights, some of them 0, and groups."""
    data = fw.Dataset(with_roles(classes, 0), "y", weights="w", groups="clinic")
    model, new = fw.fit("lda" if classes else "linear", data), with_roles(classes, 1)
    found = model.evaluate(new, by="shade")
    table = found.table()
    assert table["subgroup"].to_list() == ["None", "blue", "green", "red", None]
    assert table["rows"].sum() == (new["w"] > 0).sum()
    for row in table.iter_rows(named=True):
        alone = model.evaluate(new.filter(pl.col("shade").eq_missing(row["subgroup"])))
        for metric in found.whole.metrics:
            own, name = alone[metric], metric.name
            np.testing.assert_allclose(
                [row[name], row[f"{name}_low"], row[f"{name}_high"]], [own.value, own.low, own.high]
            )
    assert "groups" in found["red"]["brier" if classes else "mae"].method
    assert [label.get_text() for label in found.plot().get_yticklabels()][-1].startswith("(blank)")


def test_the_column_need_not_be_a_predictor_and_can_be_given_as_values():
    frame = with_roles(2, 0).to_pandas()
    train, test = fw.Dataset(frame, "y", drop=["member", "w"], groups="clinic").split(0.5)
    model, rows = fw.fit("logistic", train), frame.iloc[test.positions]
    expected = model.evaluate(rows, by="member").table()
    assert dict(zip(expected["subgroup"], expected["rows"], strict=True)) == dict(
        rows["member"].value_counts()
    )
    assert expected["observed"].tolist() == pytest.approx(
        (rows["y"] == "yes").groupby(rows["member"]).mean().tolist()
    )
    for data, by in ((test, "member"), (test, rows["member"]), (rows, rows["member"].tolist())):
        pd.testing.assert_frame_equal(model.evaluate(data, by=by).table(), expected)
    assert len(model.evaluate(test, by="clinic").counts) == rows["clinic"].nunique()


def test_numbers_and_dates_are_cut_into_bands_unless_they_are_few():
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(i) for i in range(160)]
    model, new = (
        fw.fit("linear", mixed(0)),
        mixed_frame(0, seed=1).with_columns(day=pl.Series(days)),
    )
    assert list(model.evaluate(new, by="count").counts) == list("01234")
    assert len(model.evaluate(new, by="count")[3].scored) == (new["count"] == 3).sum()
    by_day = model.evaluate(new, by="day").counts
    assert next(iter(by_day.items())) == ("2024-01-01 to 2024-02-01", 32) and len(by_day) == 5
    counts = model.evaluate(new, by="2nd score").counts
    assert counts[None] == new["2nd score"].null_count() and sum(counts.values()) == 160


def test_a_subgroup_that_is_served_worse_is_named_and_luck_is_not():
    model = fw.fit("linear", mixed(0, 400))

    def verdict(seed, noise):
        new = mixed_frame(0, 400, seed, blanks=False)
        extra = np.random.default_rng(seed + 99).normal(size=400) * (new["count"] == 3).to_numpy()
        return model.evaluate(new.with_columns(new["y"] + noise * extra), by="count").verdict

    assert verdict(1, 1.0).startswith('Where "count" is "3", rmse is')
    assert sum("That is more than chance" in verdict(seed, 0) for seed in range(1, 41)) <= 4


def test_a_tiny_subgroup_of_one_class_has_no_interval_and_no_auc():
    model, new = fw.fit("logistic", mixed(2)), mixed_frame(2, seed=1)
    found = model.evaluate(new, by=["\x1b[2Jalone"] + ["rest"] * 159)
    row = found.table().row(0, named=True)
    assert np.isnan([row["auc"], row["brier_low"]]).all() and row["brier"] >= 0
    assert "too few to judge" in words(found) and "\x1b" not in str(found)


def test_a_study_takes_its_held_out_rows_apart():
    study = fw.tune("lda", mixed(2), folds=fw.folds.vfold(4, repeats=2), workers=1)
    held_out, members = study.predictions(), mixed_frame(2)["member"]
    own = held_out.filter(members.gather(held_out["row"]) == "yes")
    accuracy = study.evaluate(by="member")["yes"]["accuracy"].value
    assert accuracy == pytest.approx((own["truth"] == own["predicted"]).mean())


def test_refusals():
    model, new = fw.fit("linear", mixed(0)), mixed_frame(0, 300, seed=1)
    with refusal('Did you mean "shade"?'):
        model.evaluate(new, by="shades")
    with refusal("by= has 2 values, and there are 300 rows"):
        model.evaluate(new, by=["a", "b"])
    with refusal("the most subgroups is 200"):
        model.evaluate(new, by=[f"id {i}" for i in range(300)])
    with refusal('There is no subgroup "pink"'):
        model.evaluate(new, by="shade")["pink"]
