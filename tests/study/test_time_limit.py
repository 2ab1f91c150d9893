"""`seconds=`, on a clock that moves only when a fit says so."""

from types import SimpleNamespace

import numpy as np
import pytest
from made import mixed, mixed_frame, planted, refusal, results, words

import foldwise as fw
from foldwise.components import Parameter
from foldwise.engine import clock, fitting
from foldwise.models.family import Family, Outputs
from foldwise.steps.subsampling import some_rows
from foldwise.study import time_limit
from foldwise.study.dependence import IndependenceCheck
from foldwise.study.portfolio import Portfolio


@pytest.fixture
def now(monkeypatch):
    now = SimpleNamespace(seconds=0.0)
    still = SimpleNamespace(monotonic=lambda: now.seconds, perf_counter=lambda: now.seconds)
    monkeypatch.setattr(clock, "time", still)
    monkeypatch.setattr(fitting, "time", still)
    monkeypatch.setattr(clock, "_seconds_compiling", lambda: 0.0)
    return now


def slow(now, **values):
    class Slow(Family):
        """The longer it takes, the better it is."""

        name = "slow"
        parameters = (Parameter("effort", 1, "whole", low=1, cost=1),)
        brief_below = 10**9

        def fit(self, sample, settings, run):
            now.seconds += settings[0]["effort"]
            return [{"answer": sample.y.mean() + 10 / settings[0]["effort"]}]

        def predict(self, states, x, run):
            return Outputs(np.full((1, len(x), 1), states[0]["answer"]))

    return Slow()(**values)


@pytest.mark.parametrize("search", ["grid", "random", "race"])
@pytest.mark.parametrize("seconds", [10, 45, 90])
def test_cheap_candidates_go_first_and_the_final_fit_is_within_the_limit(now, search, seconds):
    model = slow(now, effort=[64, 8, 1, 4, 2])
    study = fw.tune(model, mixed(0), folds=5, search=search, seconds=seconds, workers=1)
    study.fit()
    assert now.seconds <= seconds
    tried = sorted(study.table()["effort"])
    assert tried == [1, 2, 4, 8][: len(tried)]
    assert f"Left out for lack of time: {5 - len(tried)} more of slow." in study.notes
    assert study.table()["candidate"].to_list() == list(range(len(tried)))
    assert len(study.splits) == 5


def test_with_time_to_spare_a_grid_is_as_it_was(now):
    models = [fw.models.knn(k=[3, 9]), "elastic_net"]
    limited, free = (fw.tune(models, mixed(2), seconds=seconds) for seconds in (100, None))
    assert results(limited).equals(results(free))


@pytest.mark.parametrize("effort", [2, 50], ids=["stopped in time", "slow to stop"])
def test_if_no_model_ends_in_time_the_answer_is_linear(now, effort):
    study = fw.tune(slow(now, effort=effort), mixed(0), folds=5, seconds=5, workers=1)
    assert study.best().model == "elastic_net"
    assert "Left out for lack of time: slow. " in words(study)


def test_it_is_refused_if_even_that_cannot_end(now, monkeypatch):
    family = type(fw.models.elastic_net)
    fit = family.fit

    def slowly(*arguments):
        now.seconds += 2
        return fit(*arguments)

    monkeypatch.setattr(family, "fit", slowly)
    with refusal("Not even a linear fit"):
        fw.tune(slow(now, effort=2), mixed(0), folds=5, seconds=5, workers=1)


def test_a_searchs_own_seconds_stop_it_between_candidates(now):
    search = fw.search.random(seconds=12)
    study = fw.tune(slow(now, effort=fw.span(1, 30)), mixed(0), folds=2, search=search, workers=1)
    assert len(study.table()) < 8
    assert now.seconds <= 12


@pytest.mark.parametrize("seconds", [0, -1, "10", float("nan")])
def test_seconds_must_be_a_positive_number(seconds):
    with refusal("seconds is a number of seconds above 0"):
        fw.tune("auto", mixed(0), seconds=seconds)


def test_the_default_run_uses_spare_time_and_ends_when_it_gains_no_more(now):
    data = mixed(0, rows=80)
    usual, longer = (fw.tune("auto", data, seconds=seconds) for seconds in (None, 1000))
    assert len(longer.table()) > len(usual.table())
    assert len(longer.splits) > len(usual.splits)


def test_short_of_time_the_default_run_fits_one_split_on_some_of_the_rows():
    sample = planted(200_000, 20, seed=0).sample
    portfolio = Portfolio(sample, (), seconds=0.2)
    resamples = portfolio.scheme().draw(sample, 0)
    assert len(resamples) == 1
    for course in next(portfolio.waves(resamples)):
        assert course.next.settings[0][0]["subsample.rows"] < 50_000


def test_a_sample_of_the_rows_keeps_a_rare_class_and_its_share():
    y = np.arange(20_000) < 30
    sample = fw.Dataset(np.random.default_rng(0).normal(size=(20_000, 2)), y).sample
    some = some_rows(sample, 500, seed=0)
    assert len(some) < 600
    assert some.y.sum() == 30
    assert np.average(some.y, weights=some.weights) == pytest.approx(y.mean())


def test_the_time_kept_for_the_independence_check_stays_kept(now):
    rows = mixed_frame(0).with_columns(clerk_id=np.arange(160) % 20)
    clocks, reserve = [], IndependenceCheck.reserve_time
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(IndependenceCheck, "reserve_time", lambda c: reserve(c) or clocks.append(c))
        fw.tune("linear", data := fw.Dataset(rows, "y"), seconds=100, folds=3)
    [check] = clocks
    assert check.divisions
    assert check.clock.overhead == pytest.approx(time_limit.overhead(data.sample))
