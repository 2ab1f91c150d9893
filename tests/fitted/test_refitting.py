import numpy as np
import pytest
from made import TASKS, mixed, refusal

import foldwise as fw
from foldwise.components import Run
from foldwise.engine.fitting import Fold
from foldwise.folds import vfold
from foldwise.seeds import split_seed


@pytest.mark.parametrize("classes", TASKS.values(), ids=TASKS)
def test_a_refit_is_the_same_setting_fitted_to_the_new_rows(classes):
    data = mixed(classes)
    study = fw.tune(fw.models.knn(k=[3, 9]), data.split()[0], folds=3)
    plain = fw.fit(fw.models.knn(**study.best().params), data)
    assert study.fit().refit(data).predict(data).equals(plain.predict(data))


def test_it_keeps_the_cutoff_and_the_calibration():
    data = mixed(2)
    study = fw.tune("logistic", data.split()[0], folds=3)
    tested = study.fit(cutoff="youden", calibrate="sigmoid")
    model, x = tested.refit(data), data.sample.x
    assert (model.cutoff, len(model.training.rows)) == (tested.cutoff, len(data))
    expected = tested.predictor.decide(fw.fit("logistic", data).predictions(x))
    assert np.array_equal(model.predictions(x).probability, expected.probability)


def test_an_averaged_ensemble_is_the_mean_over_new_folds_of_all_the_rows():
    data = mixed(0, 100)
    tested = fw.tune("auto", data.split()[0], folds=3, workers=1).fit("ensemble")
    model = tested.refit(data)
    assert model.table().equals(tested.table())
    recipe, x, each = tested.predictor.fits[0].recipe, data.sample.x, []
    for split in vfold(3).draw(data.sample, 0):
        run = Run(split_seed(0, split.id))
        each.append(Fold.of(data.sample, split).predictor(recipe, run).predict(x, run).response)
    assert model.predictions(x).response == pytest.approx(np.mean(each, 0), abs=1e-4)


def test_a_level_that_only_the_new_rows_have_is_learned_by_an_opened_model(tmp_path):
    data = fw.Dataset({"kind": list("ab" * 10 + "cc"), "y": [0.5, 1.5] * 10 + [9.0] * 2}, "y")
    fw.fit("linear", data.rows(range(20))).save(tmp_path / "model.fw")
    model = fw.load(tmp_path / "model.fw").refit(data)
    assert model.predict({"kind": ["c"]})["predicted"][0] == pytest.approx(9)


def test_it_refuses_a_test_set_and_other_classes():
    train, test = mixed(2).split()
    model = fw.fit("tree", train)
    with refusal("on a test set"):
        model.refit(test)
    with refusal("classes or the positive one differ"):
        model.refit(mixed(3))
