"""A Dataset's own copy of its table, and the parts that it is split into."""

import numpy as np
import pandas as pd
import pytest

import foldwise as fw


def table():
    rng = np.random.default_rng(0)
    columns = {
        "id": np.arange(60),
        "x": np.r_[[-999.0] * 3, rng.normal(size=57)],
        "plain": rng.normal(size=60),
        "shop": [f"shop {n}" for n in rng.integers(0, 40, 60)],
        "when": rng.permutation(60) + 0.5,
        "weight": rng.uniform(1, 2, 60),
        "y": rng.normal(size=60),
    }
    return pd.DataFrame(columns, index=range(100, 160))


def test_editing_the_source_changes_nothing():
    arrays = {name: column.to_numpy(copy=True) for name, column in table().items()}
    data, untouched = (fw.Dataset(t, "y", time="when", weights="weight") for t in (arrays, table()))
    for values in arrays.values():
        values[:] = 1
    assert data.fingerprint == untouched.fingerprint
    assert data.frame().equals(untouched.frame())
    assert data.as_given().equals(untouched.as_given())


def test_parts_keep_their_index_and_their_cells():
    frame = table()
    for part in fw.Dataset(frame, "y").split():
        given = part.as_given().to_dict(as_series=False)
        assert given == frame.loc[part.index].to_dict("list")


def test_training_does_not_know_the_levels_of_the_test():
    frame = table()
    train, test = fw.Dataset(frame, "y").split()
    alone = fw.Dataset(frame.loc[train.index], "y", features=train.features)
    assert set(frame.shop[test.index]) - set(frame.shop[train.index])
    assert train.fingerprint == alone.fingerprint


@pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")
def test_a_test_set_is_predicted_as_new_rows_are():
    frame = table()
    train, test = fw.Dataset(frame, "y").split()
    model = fw.fit("knn", train)
    pd.testing.assert_frame_equal(model.predict(test), model.predict(frame.loc[test.index]))


def test_rows_can_be_coded_as_another_dataset_read_them():
    frame = table()
    everything = fw.Dataset(frame, "y", features=frame.columns.drop("y"), missing=[])
    assert fw.Dataset(frame, "y").coded_as(everything.schema).fingerprint == everything.fingerprint


def test_the_column_that_a_target_was_made_from_does_not_predict_it():
    frame = table()
    data = fw.Dataset(frame, np.exp(frame["y"]))
    assert "y" not in data.features
    assert 'Left out "y": the target seems to be made from it.' in data.notes
    lagged = fw.Dataset(frame, frame["y"].shift(-1), features=["y"])
    assert lagged.frame().rows() == list(zip(frame.y[:-1], frame.y[1:], strict=True))


def test_a_table_with_nothing_to_learn_from_is_refused():
    with pytest.raises(fw.FoldwiseError, match="has no rows"):
        fw.Dataset(table()[:0], "y")
    with pytest.raises(fw.FoldwiseError, match="one value in the rows whose weight is not 0"):
        fw.Dataset(table(), [0, 1] * 30, weights=[0, 1] * 30)


@pytest.mark.parametrize("y", [[0, 1], [0, 1, 0], [0.5, 1.5, 4.5, 3.5, 2.5]])
def test_a_table_too_small_to_tune_on_is_refused_as_such(y):
    with pytest.raises(fw.FoldwiseError, match=f"too small to tune on: it has {len(y)} rows"):
        fw.tune("auto", fw.Dataset({"x": np.arange(len(y))}, y))
