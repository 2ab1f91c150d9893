"""What `kernel_ridge` and `neural_net` both promise on awkward tables, at their defaults."""

import numpy as np
import polars as pl
import pytest
from made import mixed, mixed_frame, numbers
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import foldwise as fw
from foldwise.components import Run
from foldwise.models.inputs import Inputs, inputs_of
from foldwise.models.kernel.ridge import kernel_ridge
from foldwise.models.neural import neural_net

both = pytest.mark.parametrize("family", [kernel_ridge, neural_net], ids=lambda f: f.name)


def predicted(family, data, new, column="predicted"):
    return fw.fit(family(), data).predict(new)[column].to_numpy()


def frame_of(x, **more):
    return pl.DataFrame({f"x{j}": column for j, column in enumerate(x.T)} | more)


def test_new_rows_are_coded_as_training_rows_are():
    sample = mixed(2).sample
    inputs = Inputs.learn(sample, 6, Run())
    coded = inputs_of(inputs.coding, sample.x)
    np.testing.assert_array_equal(coded, inputs.take(np.arange(160)))
    np.testing.assert_allclose(coded.mean(0), 0, atol=1e-5)


def test_a_number_becomes_a_clipped_z_score_and_ramps_between_its_quantiles():
    values = np.random.default_rng(0).exponential(size=401)
    inputs = Inputs.learn(fw.Dataset(values[:, None], values).sample, 4, Run())
    z = (values - np.median(values)) / values.clip(*np.quantile(values, [0.01, 0.99])).std()
    knots = np.quantile(values, np.linspace(0, 1, 5))
    ramps = [np.interp(values, knots[i : i + 2], [0, 0.5]) for i in range(4)]
    expected = np.column_stack([z / np.sqrt(1 + z**2 / 9), *ramps])
    np.testing.assert_allclose(inputs.take(np.arange(401)), expected - expected.mean(0), atol=1e-5)


@both
@pytest.mark.parametrize("rows", [800, 2400])
def test_probabilities_are_calibrated(family, rows):
    """So few rows move one table's slope by 0.1 or more, so it is the median of three."""
    slopes = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(rows + 4000, 8))
        y = rng.random(len(x)) < expit(1.5 * x[:, 0] + x[:, 1] * x[:, 2] - 1)
        data = fw.Dataset(x[:rows], np.where(y, "yes", "no")[:rows])
        scores = logit(predicted(family, data, x[rows:], "p_yes"))
        slopes.append(LogisticRegression(C=1e6).fit(scores[:, None], y[rows:]).coef_[0, 0])
    assert 0.8 < np.median(slopes) < 1.25


@both
@pytest.mark.parametrize("role", ["groups", "time"])
def test_rows_that_resemble_their_neighbours_do_not_make_it_sure_of_noise(family, role):
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(80), 8)
    x = rng.normal(size=(80, 6))[unit] + rng.normal(size=(640, 6)) / 50
    y = rng.choice(["no", "yes"], 80)[unit]
    data = fw.Dataset(frame_of(x, y=y, unit=unit), "y", **{role: "unit"})
    new = frame_of(rng.normal(size=(500, 6)), unit=np.full(500, 80))
    shares = predicted(family, data, new, "p_yes")
    assert -np.log(shares * (1 - shares)).mean() / 2 < np.log(2) + 0.06


@both
def test_far_values_in_training_or_new_rows_do_bounded_harm(family):
    x = np.random.default_rng(0).normal(size=(400, 3))
    y = x[:, 0].copy()
    x[0, 0] = 1e12
    new = np.array([[-1, 0, 0], [1, 0, 0], [1e30, 0, 0], [0, -1e30, 0]])
    found = predicted(family, fw.Dataset(x, y), new)
    np.testing.assert_allclose(found[:2], [-1, 1], atol=0.15)
    assert np.abs(found[2:]).max() < 6


@both
def test_hundreds_of_levels_are_learned_from_and_a_new_one_is_middling(family):
    rng = np.random.default_rng(0)
    effects, level = rng.normal(size=400), rng.integers(400, size=4000)
    names = np.array([f"shop {i}" for i in range(401)])
    frame = pl.DataFrame({"shop": names[level], "y": effects[level] + rng.normal(size=4000) / 3})
    data = fw.Dataset(frame, "y")
    with pytest.warns(fw.FoldwiseWarning):
        found = predicted(family, data, pl.DataFrame({"shop": names}))
    assert Inputs.learn(data.sample, 0, Run()).width < 60
    assert np.corrcoef(found[:400], effects)[0, 1] > 0.9
    assert abs(found[400]) < 0.4


@both
def test_many_classes_are_told_apart_beside_one_of_a_single_row(family):
    rng = np.random.default_rng(0)
    y = np.r_[np.arange(600) % 30, 30]
    x = 2 * rng.normal(size=(31, 8))[y] + rng.normal(size=(601, 8)) / 2
    data = fw.Dataset(x[300:], y[300:], task="classification")
    assert (predicted(family, data, x[:300]) == y[:300]).mean() > 0.9


@both
def test_heavy_rows_decide_the_fit(family):
    x = np.random.default_rng(0).normal(size=(400, 2))
    heavy = np.arange(400) % 4 == 0
    data = fw.Dataset(x, np.where(heavy, x[:, 0], -x[:, 0]), weights=np.where(heavy, 1000, 1))
    np.testing.assert_allclose(predicted(family, data, np.eye(2)), [1, 0], atol=0.2)


@both
def test_thirty_rows_are_enough(family):
    x = np.random.default_rng(0).normal(size=(230, 3))
    found = predicted(family, fw.Dataset(x[:30], x[:30, 0]), x[30:])
    assert np.sqrt(np.mean((found - x[30:, 0]) ** 2)) < 0.4


@both
def test_columns_that_never_vary_give_the_mean(family):
    sample = fw.Dataset(np.r_[np.ones(40), 2][:, None], np.arange(41) / 4).sample
    sample = sample.take(np.arange(40))
    states = family.fit(sample, [family.choose().settings], Run())
    np.testing.assert_allclose(family.predict(states, sample.x, Run()).values, 4.875, atol=0.1)


@both
def test_it_stops_when_told(family):
    with pytest.raises(KeyboardInterrupt):
        family.fit(mixed(2).sample, [family.choose().settings], Run(stop=np.ones(1, np.uint8)))


@both
@pytest.mark.parametrize("classes", [0, 4])
def test_a_saved_model_predicts_the_same(family, classes, tmp_path):
    shops = pl.Series([f"shop {i % 60}" for i in range(300)])
    frame = mixed_frame(classes, 300).with_columns(shop=shops)
    model = fw.fit(family(), fw.Dataset(frame, "y"))
    model.save(tmp_path / "model.fw")
    found = fw.load(tmp_path / "model.fw").predict(frame)
    np.testing.assert_array_equal(numbers(found), numbers(model.predict(frame)))
