"""Very large and very small numbers give the usual answer, or a refusal."""

import numpy as np
import pytest

import foldwise as fw

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 2))
Y = X @ [2, 1] + RNG.normal(size=60)
WEIGHTS = RNG.uniform(1, 2, 60)


@pytest.mark.parametrize(("unit", "cause"), [(1e300, "too large"), (1e-300, "too small")])
def test_an_extreme_predictor_or_target_is_refused(unit, cause):
    with pytest.raises(fw.FoldwiseError, match=f'"x1".*{cause}.*Rescale'):
        fw.Dataset(X * [1, unit], Y)
    with pytest.raises(fw.FoldwiseError, match=f'"target".*{cause}.*Rescale'):
        fw.Dataset(X, Y * unit)


def test_a_tiny_value_among_others_is_kept():
    p_values = np.r_[1e-300, RNG.random(59)]
    assert fw.Dataset({"p": p_values}, Y).frame()["p"][0] == 1e-300


@pytest.mark.parametrize("unit", [2.0**95, 2.0**-99])
@pytest.mark.parametrize("model", ["linear", "knn", "tree"])
def test_the_sizes_that_are_admitted_give_the_usual_answer(model, unit):
    usual = fw.fit(model, fw.Dataset(X, Y)).predict(X)["predicted"]
    scaled = fw.fit(model, fw.Dataset(X * [1, unit], Y * unit)).predict(X * [1, unit])["predicted"]
    np.testing.assert_allclose(scaled / unit, usual)


@pytest.mark.parametrize("unit", [1e307, 1e-300])
def test_the_unit_of_weights_never_matters(unit):
    usual, scaled = (
        fw.tune("linear", fw.Dataset(X, Y, weights=weights), folds=3).estimate()
        for weights in (WEIGHTS, WEIGHTS * unit)
    )
    assert (scaled.value, scaled.low) == pytest.approx((usual.value, usual.low))
