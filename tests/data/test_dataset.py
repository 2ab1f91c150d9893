import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made import mixed, mixed_frame, numbers, words
from references import DATA

import foldwise as fw

X = list(np.linspace(0, 1, 20))


def refusal(pattern):
    return pytest.raises(fw.FoldwiseError, match=pattern)


def test_every_kind_of_source_gives_the_same_dataset(tmp_path):
    frame = mixed_frame(2)
    frame.write_csv(tmp_path / "t.csv")
    frame.write_parquet(tmp_path / "t.parquet")
    nullable = frame.to_pandas().convert_dtypes()
    sources = [
        tmp_path / "t.csv",
        str(tmp_path / "t.parquet"),
        frame.lazy(),
        frame.to_pandas(),
        nullable,
        frame.to_arrow(),
        frame.to_dict(as_series=False),
    ]
    assert {fw.Dataset(source, "y").fingerprint for source in sources} == {
        fw.Dataset(frame, "y").fingerprint
    }


def test_tables_come_back_as_pandas_only_if_the_data_came_so():
    frame = mixed_frame(2).to_pandas().set_index(np.arange(160) + 500)
    study = fw.tune("knn", fw.Dataset(frame, "y"), folds=2)
    assert all(
        isinstance(t, pd.DataFrame) for t in (study.table(), study.scores(), study.predictions())
    )
    assert study.fit().predict(frame).index.equals(frame.index)
    assert isinstance(fw.tune("baseline", mixed(2)).table(), pl.DataFrame)


def test_an_array_is_copied():
    x = np.random.default_rng(0).normal(size=(20, 2))
    data = fw.Dataset(x, X)
    x[:] = 0
    assert data.frame()["x0"].std() > 0


def test_labels_and_names_come_through_unchanged():
    predicted = fw.tune("lda", mixed(4), folds=2).predictions()
    assert predicted.columns[4:] == ["p_<=50K", "p_d", "p_has left", "p_été"]
    assert "income [€], net" in str(fw.fit("linear", mixed(0)))


@pytest.mark.parametrize(
    ("pair", "positive"),
    [((1, 0), 1), ((True, False), True), (("Yes", "no"), "Yes"), ((1.0, 0.0), 1)],
)
def test_the_positive_class_of_a_no_yes_pair(pair, positive):
    data = fw.Dataset({"x": X}, list(pair) * 10)
    assert (data.task, data.positive) == ("classification", positive)
    assert "positive is" in words(fw.tune("knn", data, folds=2, metric="recall"))


def test_other_labels_need_a_positive_class_only_for_metrics_that_use_one():
    data = fw.Dataset({"x": X}, ["lapsed", "active"] * 10)
    with refusal('recall depends on which class is positive: "active" or "lapsed"'):
        fw.tune("knn", data, metric="recall")
    assert fw.tune("knn", data, folds=2, metric=["auc", "accuracy"]).metric == "auc"


def test_a_few_whole_numbers_need_a_task_unless_a_model_or_metric_implies_one():
    data = fw.Dataset({"x": X}, [1, 2, 3, 4, 5] * 4)
    with refusal('task="classification" or task="regression"'):
        fw.tune("knn", data)
    assert fw.tune("linear", data, folds=2).data.task == "regression"
    assert fw.tune("knn", data, folds=2, metric="accuracy").data.classes == [1, 2, 3, 4, 5]
    train, test = data.split()
    assert fw.fit("linear", train).evaluate(test)["rmse"].value > 0


def test_rows_with_a_blank_target_are_left_out_and_positions_are_kept():
    y = [None if i in (0, 5, 6) else i / 3 for i in range(20)]
    study = fw.tune("linear", fw.Dataset({"x": X}, y), folds=2)
    assert 'Left out 3 rows whose "target" is blank' in words(study)
    assert sorted(study.predictions()["row"]) == [i for i in range(20) if y[i] is not None]


def test_column_kinds():
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(i) for i in range(20)]
    columns = {
        "count": [0, 1, 2, 3, 4] * 4,
        "code": [0, 1, 2, 3, 4] * 4,
        "id": [f"id {i}" for i in range(20)],
        "gaps": ["?", "NA", "n/a", "NaN", "#DIV/0!"] + ["1.5"] * 15,
        "words": ["None", "null", "some", "some"] * 5,
        "day": days,
        "written day": [str(day) for day in days],
    }
    data = fw.Dataset(columns, X, categorical="code")
    kinds = {column.name: column.kind for column in data.schema.features}
    assert kinds == {
        "count": "number",
        "code": "category",
        "gaps": "number",
        "words": "category",
        "day": "date",
        "written day": "date",
    }
    assert data.frame()["gaps"].null_count() == 5
    assert data.schema.features[3].levels == ("None", "null", "some")
    assert data.sample.x.values[:2, -1].tolist() == [19723, 19724]
    assert 'Left out "id"' in " ".join(fw.tune("baseline", data).notes)


@pytest.mark.parametrize(
    ("cell", "message"),
    [("about 12", 'row 4 is "about 12"'), ("inf", "inf in row 4"), (np.inf, "inf in row 4")],
)
def test_a_bad_cell_in_a_numeric_column_is_refused(cell, message):
    with refusal(f'Column "x".*{message}'):
        fw.Dataset({"x": [1, 2, 3, cell, *range(16)]}, X)


def test_the_same_index_in_another_order_is_refused():
    frame = pd.DataFrame({"x": X})
    with refusal("same labels in a different order"):
        fw.Dataset(frame, pd.Series(X)[::-1])


def test_a_target_passed_as_one_of_the_tables_columns_is_not_a_predictor():
    frame = mixed_frame(0)
    assert "y" not in fw.Dataset(frame, frame["y"]).features
    assert "y" not in fw.Dataset(frame.to_pandas(), frame.to_pandas()["y"]).features


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "chrun"}, 'no column "chrun". Did you mean "churn"'),
        ({"target": "churn", "drop": ["nothing"]}, 'no column "nothing"'),
        ({"target": "churn", "features": ["churn"]}, "cannot predict itself"),
        ({"target": "churn", "positive": "maybe"}, 'no class "maybe"'),
        (
            {"target": "churn", "task": "regression"},
            'should hold numbers or dates, but row 1 is "no"',
        ),
        ({"target": [1, 2]}, "5,000 rows and the target has 2"),
        ({"target": "churn", "weights": -np.ones(5000)}, "negative in row 1"),
        ({"target": "total_day_minutes", "task": "classification"}, "the limit is 1,000"),
    ],
)
def test_refusals(options, message):
    with refusal(message):
        fw.Dataset(DATA / "churn.csv", **options)


def test_new_data_is_matched_by_name_and_spelling():
    frame = mixed_frame(2, 30, seed=1)
    model = fw.fit("logistic", mixed(2))
    retyped = frame.select(*reversed(frame.columns), extra=1).with_columns(
        pl.col("member").str.to_titlecase() + " "
    )
    assert model.predict(retyped).equals(model.predict(frame))
    with refusal('lacks the predictor "count"'):
        model.predict(frame.drop("count"))
    assert model.predict(frame[:0]).shape == (0, 3)


def test_levels_that_training_kept_apart_stay_apart():
    model = fw.fit(
        "linear", fw.Dataset({"a": ["yes", "Yes"] * 10}, [0.5, 7.5] * 10, task="regression")
    )
    np.testing.assert_allclose(model.predict({"a": ["Yes", "yes"]})["predicted"], [7.5, 0.5])


def test_unseen_levels_and_far_values_are_predicted_and_counted():
    model, new = fw.fit("linear", mixed(0)), mixed_frame(0, 5, seed=1, blanks=False)
    new[0, "shade"] = "mauve"
    new = new.with_columns(count=pl.Series([60, 120, 1, 2, None]))
    with pytest.warns(fw.FoldwiseWarning) as caught:
        assert np.isfinite(numbers(model.predict(new))).all()
    notes = [str(warning.message) for warning in caught]
    assert notes == model.evaluate(new).notes
    assert '"shade" has a level unseen in training in 1 row' in notes[0]
    assert '"count" is far outside its training range (0 to 4) in 2 rows' in notes[1]


def test_a_model_of_some_of_an_arrays_columns_takes_the_whole_array():
    x = np.random.default_rng(0).normal(size=(20, 3))
    model = fw.fit("linear", fw.Dataset(x, X, drop=["x0"]))
    assert model.predict(x).equals(model.predict(x[:, 1:]))
    with refusal("has 1 columns and the model has 2"):
        model.predict(x[:, :1])


def wide_table(seed):
    """Measurements, among columns of every kind that typing finds something in."""
    rng = np.random.default_rng(seed)
    columns = {f"m{j}": rng.normal(size=40).astype(rng.choice(["f4", "f8"])) for j in range(30)}
    columns["m3"][[4, 9]] = np.nan
    columns["m20"][[25, 31, 33]] = -999
    columns |= {
        "patient_id": np.arange(40.0),
        "seen": 20240101.0 + rng.integers(28, size=40),
        "dose": [f"{n},5" for n in rng.integers(9, size=40)],
        "site": rng.choice(["north", "south"], 40).tolist(),
        "y": rng.normal(size=40),
    }
    return {name: columns[name] for name in rng.permutation(list(columns)).tolist()}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_wide_frame_is_read_as_it_is_column_by_column(frame, seed):
    columns = wide_table(seed)
    options = {"drop": "M7", "categorical": "m8", "time": "m9"}
    quick, plain = (fw.Dataset(table, "y", **options) for table in (frame(columns), columns))
    assert quick.schema.features == plain.schema.features
    assert quick.fingerprint == plain.fingerprint
    assert (quick.notes, quick.left_out) == (plain.notes, plain.left_out)
    assert quick.as_given().equals(plain.as_given())
    assert quick.as_given()["m20"].min() == -999


def test_a_wide_frame_is_refused_as_a_narrow_one_is():
    columns = wide_table(0)
    with pytest.raises(fw.FoldwiseError, match='Did you mean "m25"'):
        fw.Dataset(pd.DataFrame(columns), "mm25")
    columns["m25"][7] = np.inf
    with pytest.raises(fw.FoldwiseError, match='"m25" has the value inf in row 8'):
        fw.Dataset(pd.DataFrame(columns), "y")
