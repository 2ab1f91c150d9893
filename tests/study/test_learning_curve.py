from itertools import pairwise

import numpy as np
import pytest
from made import mixed, noise, planted, refusal, words

import foldwise as fw
from foldwise.study import learning_curve


def test_the_gain_is_near_what_twice_the_rows_bring():
    data, model = planted(4000, 60, 0), fw.models.linear()
    curve = fw.tune(model, data.rows(range(200))).learning_curve()
    new = data.rows(range(1000, 4000))
    before, after = (
        fw.fit(model, data.rows(range(n))).evaluate(new)["rmse"].value for n in (200, 400)
    )
    assert curve.helps
    assert "More rows would help" in words(curve)
    assert 0.5 < curve.gain.value / (before - after) < 4
    assert curve.table()["rows"].to_list() == [23, 45, 90, 180]
    assert len(curve.plot().lines) > 1


@pytest.mark.parametrize("data", [planted(3000, 5, 0), noise(200, 3, 0)], ids=["solved", "noise"])
def test_more_rows_do_not_help(data):
    study = fw.tune("elastic_net", data)
    curve = study.learning_curve()
    assert not curve.helps
    assert curve.points[-1].score == pytest.approx(study.best().score)


@pytest.mark.parametrize("role", ["groups", "time"])
def test_parts_are_nested_whole_groups_or_the_latest_rows(role, monkeypatch):
    parts, rerun = [], learning_curve.rerun

    def watched(results, recipe, workers, resamples, **options):
        parts.append(resamples.splits[-1].fitted)
        return rerun(results, recipe, workers, resamples, **options)

    monkeypatch.setattr(learning_curve, "rerun", watched)
    values = np.arange(400) // 4
    fw.tune("linear", mixed(0, 400, **{role: values}), folds=3).learning_curve()
    assert len(parts) == 4
    for smaller, larger in pairwise(parts):
        assert set(smaller) < set(larger)
        assert set(np.unique(values[smaller], return_counts=True)[1]) == {4}
        assert role == "groups" or smaller.max() == larger.max()


def test_sizes_that_a_setting_cannot_fit_are_left_out():
    assert len(fw.tune(fw.models.knn(k=30), mixed(0)).learning_curve().points) == 3
    with refusal("needs a fit to half of the rows"):
        fw.tune(fw.models.knn(k=100), mixed(0)).learning_curve()


@pytest.mark.parametrize("folds", [fw.folds.leave_one_out(), fw.folds.validation()], ids=repr)
def test_other_schemes(folds):
    assert len(fw.tune("linear", mixed(0), folds=folds).learning_curve().points) == 4
