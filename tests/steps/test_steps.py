import numpy as np
import pytest
from made import mixed, noise
from references import Case
from sklearn import decomposition, feature_selection, impute, preprocessing

import foldwise as fw
from foldwise.components import Run

RNG = np.random.default_rng(0)
X = np.exp(RNG.normal(size=(80, 6)) @ RNG.normal(size=(6, 6)) / 3) - 1
Y = X[:, 0] + RNG.normal(size=80)


def applied(spec, data):
    """The training rows after a step, as its model would see them."""
    pipeline = fw.fit("baseline", data, steps=[spec]).pipeline
    return pipeline.prepared(data.sample.x)


@pytest.mark.parametrize(
    ("spec", "peer"),
    [
        (fw.steps.power(), preprocessing.PowerTransformer(standardize=False)),
        (fw.steps.pca(3, scale=False), decomposition.PCA(3)),
        (fw.steps.pca(variance=0.9, scale=False), decomposition.PCA(0.9)),
        (fw.steps.keep_best(3), feature_selection.SelectKBest(feature_selection.f_regression, k=3)),
        (preprocessing.MinMaxScaler(), preprocessing.MinMaxScaler()),
    ],
)
def test_steps_equal_scikit_learns(spec, peer):
    np.testing.assert_allclose(
        applied(spec, fw.Dataset(X, Y)).values, peer.fit_transform(X, Y), atol=1e-6
    )


def test_impute_scale_and_one_hot():
    x = np.where(RNG.random(X.shape) < 0.1, np.nan, X)
    np.testing.assert_allclose(
        applied("impute", fw.Dataset(x, Y)).values,
        impute.SimpleImputer(strategy="median").fit_transform(x),
    )
    np.testing.assert_allclose(np.nanstd(applied("scale", fw.Dataset(x, Y)).values, 0, ddof=1), 1)
    assert applied("one_hot", mixed(0)).names[3:] == [
        "shade=None",
        "shade=blue",
        "shade=green",
        "shade=red",
        "shade=(blank)",
        "member=yes",
    ]


def test_keep_best_ranks_classes_as_the_f_test_does():
    y = np.digitize(Y, [-0.5, 0.7])
    peer = feature_selection.SelectKBest(k=3).fit_transform(X, y)
    np.testing.assert_array_equal(
        applied(fw.steps.keep_best(3), fw.Dataset(X, y, task="classification")).values, peer
    )


def test_the_column_filters_against_caret():
    case = Case("cookbook", "find_correlation")
    assert set(case.data().features) - set(
        applied(fw.steps.drop_correlated(0.75), case.data()).names
    ) == set(case.expected["exact"])
    case = Case("features", "nzv_permeability")
    for step, key in (("drop_near_constant", "nzv"), ("drop_constant", "zeroVar")):
        assert (
            applied(step, case.data()).names
            == np.delete(case.data().features, case.expected[key]).tolist()
        )


def test_selection_learns_from_training_rows_only():
    scores = [
        fw.tune("lda", noise(50, 2000, seed), steps=[fw.steps.keep_best(10)], folds=5).best().score
        for seed in range(12)
    ]
    assert abs(np.mean(scores) - 0.5) < 0.07


def test_target_encoding_is_cross_fitted():
    rng = np.random.default_rng(0)
    data = fw.Dataset(
        {"level": [f"level {i}" for i in rng.integers(100, size=600)]}, rng.integers(2, size=600)
    )
    _, encoded = fw.steps.target_encode.fit(data.sample, {"smoothing": 1.0}, Run())
    assert abs(fw.metrics.auc(encoded.y, encoded.x.values[:, 0]) - 0.5) < 0.07
    assert abs(fw.tune("logistic", data, steps=["target_encode"]).best().score - 0.5) < 0.07


@pytest.mark.parametrize(
    ("step", "sizes"),
    [
        (fw.steps.upsample(), [60, 60]),
        (fw.steps.upsample(0.5), [60, 30]),
        (fw.steps.downsample(), [20, 20]),
        (fw.steps.downsample(0.5), [40, 20]),
    ],
)
def test_rebalancing_changes_training_rows_only(step, sizes):
    data = fw.Dataset(X, np.arange(80) % 4 == 0)
    _, sample = step.component.fit(
        data.sample, step.component.choose(**step.values).settings, Run()
    )
    assert np.bincount(sample.y).tolist() == sizes
    study = fw.tune(fw.models.knn(k=1), data, steps=[step])
    assert sorted(study.predictions()["row"]) == list(range(80))
    assert study.best().score < 0.65


def test_a_log_target_predicts_and_scores_in_the_original_units():
    data = fw.Dataset(X[:, :1], np.exp(X[:, 0]))
    study = fw.tune("linear", data, steps=["log_target"])
    assert study.best().score < 1e-8
    np.testing.assert_allclose(study.fit().predict(X[:, :1])["predicted"], np.exp(X[:, 0]))
    with pytest.raises(fw.FoldwiseError, match="has no logarithm"):
        fw.fit("linear", fw.Dataset(X, Y), steps=["log_target"])


def test_steps_tune_under_their_own_names():
    steps = [fw.steps.pca([1, 2]), fw.steps.wrap(preprocessing.PolynomialFeatures(), degree=[1, 2])]
    table = fw.tune("linear", fw.Dataset(X, Y), steps=steps, folds=3).table()
    assert table.select("pca.components", "PolynomialFeatures.degree").rows() == [
        (1, 1),
        (1, 2),
        (2, 1),
        (2, 2),
    ]
    assert table["rmse"].n_unique() == 4


@pytest.mark.parametrize("centre", [1950, -1950, 1.7e9])
def test_power_keeps_a_skewed_column_that_lies_far_from_zero(centre):
    rng = np.random.default_rng(0)
    tail = rng.exponential(size=300)
    data = fw.Dataset({"x": centre * (1 + tail / 250), "y": tail}, "y")
    study = fw.tune("linear", data, steps="power", metric="r2", folds=3)
    assert study.estimate().value > 0.99
