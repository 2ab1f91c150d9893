"""A user's own family is saved by name, and opened only if it is trusted."""

import numpy as np
import pytest
from made import mixed, refusal

import foldwise as fw
from foldwise.components import Parameter
from foldwise.models.family import Family, Outputs


class Quantile(Family):
    name = "quantile"
    tasks = ("regression",)
    parameters = (Parameter("share", 0.5, "real", low=0, high=1),)

    def __init__(self, shift):
        self.shift = shift

    def fit(self, sample, settings, run):
        return [{"value": np.quantile(sample.y, setting["share"])} for setting in settings]

    def predict(self, states, x, run):
        return Outputs(np.array([np.full((len(x), 1), s["value"] + self.shift) for s in states]))


NAME = f"{Quantile.__module__}.Quantile"


@pytest.mark.parametrize("trusted", [[Quantile], Quantile, [Quantile(0)], [NAME]])
def test_a_model_comes_back_only_if_it_is_trusted(trusted, tmp_path):
    data = mixed(0)
    model = fw.fit(Quantile(shift=2)(share=0.3), data)
    model.save(path := tmp_path / "model.fw")
    with refusal(f"trusted=['{NAME}']"):
        fw.load(path)
    assert fw.load(path, trusted=trusted).predict(data).equals(model.predict(data))


def test_a_study_opens_untrusted_but_refits_only_if_trusted(tmp_path):
    data = mixed(0)
    study = fw.tune(Quantile(shift=2)(share=[0.3, 0.5]), data, folds=3)
    study.save(path := tmp_path / "study.fw")
    untrusted = fw.load(path, data=data)
    assert untrusted.table().equals(study.table())
    with refusal("trusted="):
        untrusted.fit()
    refitted = fw.load(path, data=data, trusted=[Quantile]).fit()
    assert refitted.predict(data).equals(study.fit().predict(data))


def test_a_family_that_holds_an_object_is_refused(tmp_path):
    family = Quantile(shift=0)
    family.function = np.quantile
    with refusal("holds more than arrays and JSON"):
        fw.fit(family, mixed(0)).save(tmp_path / "model.fw")
