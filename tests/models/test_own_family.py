"""A user's family: plain dicts, no types, and only the members that it wants."""

import numpy as np
from made import mixed, refusal

import foldwise as fw
from foldwise.components import Parameter
from foldwise.errors import FitError
from foldwise.models.family import Family, Outputs
from foldwise.steps.encoding import encode


class Ridge(Family):
    name = "ridge"
    tasks = ("regression",)
    parameters = (Parameter("penalty", 1.0, "real", low=0, simpler="higher"),)
    shared = frozenset({"penalty"})

    def preparation(self, settings):
        return (encode.choose(),)

    def default_space(self, sample):
        return {"penalty": [0.1, 10.0]}

    def check(self, sample, settings):
        if settings["penalty"] > 1e6:
            raise FitError("That penalty leaves nothing.")

    def fit(self, sample, settings, run):
        x, y = sample.x.values, sample.y
        ridges = (setting["penalty"] * np.eye(x.shape[1]) for setting in settings)
        return [{"slopes": np.linalg.solve(x.T @ x + ridge, x.T @ y)} for ridge in ridges]

    def predict(self, states, x, run):
        return Outputs(np.array([x.values @ state["slopes"][:, None] for state in states]))

    def details(self, state, labels):
        return {**super().details(state, labels), "terms": len(state["slopes"])}


class Measured(Ridge):
    measures = ("size",)

    def importance(self, state, measure, columns):
        return np.abs(state["slopes"])


def test_it_is_tuned_fitted_and_shown():
    study = fw.tune(Ridge()(penalty=[0.1, 1e7]), mixed(0), folds=3)
    assert study.table()["status"].to_list().count("ok") == 1
    assert study.fit().details == {"terms": 10}


def test_what_it_lacks_is_done_the_plain_way_or_refused():
    data = mixed(0)
    assert fw.importance(fw.fit(Ridge(), data), data).table()["feature"][0] == "income [€], net"
    assert "income [€], net" in fw.rfe(Ridge()(), data, folds=3).features
    with refusal("no out-of-bag rows"):
        fw.tune(Ridge(), data, folds=fw.folds.out_of_bag())
    with refusal("no measure of importance of its own"):
        fw.importance(fw.fit(Ridge(), data), method="model")


def test_it_has_a_capability_by_having_its_members():
    shown = fw.importance(fw.fit(Measured(), mixed(0)), method="model").table()
    assert len(shown) == 5
