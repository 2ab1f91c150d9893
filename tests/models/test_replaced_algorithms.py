"""Refitting from a study that 0.2.0 tuned, when boosting and the net were other libraries'."""

import warnings
from pathlib import Path

import pytest
from references import DATA

import foldwise as fw

STUDY = Path(__file__).parent / "study-0.2.0.fw"


def cars():
    return fw.Dataset(DATA / "mtcars.csv", "mpg")


@pytest.mark.parametrize("name", ["neural_net", "boosting"])
def test_it_says_that_the_algorithm_has_changed_even_if_saved_again(name, tmp_path):
    fw.load(STUDY).save(tmp_path / "again.fw")
    for path in (STUDY, tmp_path / "again.fw"):
        with pytest.warns(fw.FoldwiseWarning, match=f"algorithm of {name} has changed since"):
            model = fw.load(path).fit(name, data=cars())
        assert len(model.predict(cars())) == 32


def test_other_models_and_todays_studies_are_refitted_in_silence(tmp_path):
    fw.tune(fw.models.neural_net(epochs=2), cars(), folds=3).save(tmp_path / "today.fw")
    with warnings.catch_warnings(action="error", category=fw.FoldwiseWarning):
        assert fw.load(STUDY).fit("linear", data=cars()).model == "linear"
        assert fw.load(tmp_path / "today.fw").fit(data=cars()).model == "neural_net"
