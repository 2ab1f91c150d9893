"""A span with whole ends is of whole numbers only if the estimator's parameter is."""

import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import ElasticNet, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import foldwise as fw
from foldwise.search.space import Space


@pytest.mark.parametrize(
    ("estimator", "name", "ends", "levels"),
    [
        (ElasticNet(), "l1_ratio", (0, 1), [0.0, 0.25, 0.5, 0.75, 1.0]),
        (Ridge(alpha=1), "alpha", (1, 3), [1.0, 1.5, 2.0, 2.5, 3.0]),
        (make_pipeline(StandardScaler(), SVR()), "svr__gamma", (1, 3), [1.0, 1.5, 2.0, 2.5, 3.0]),
        (RandomForestRegressor(), "max_depth", (1, 3), [1, 2, 3]),
        (RandomForestRegressor(), "max_features", (1, 3), [1, 2, 3]),
        (RandomForestRegressor(), "min_samples_leaf", (1, 3), [1, 2, 3]),
    ],
)
def test_the_values_tried(estimator, name, ends, levels):
    space = Space("", fw.models.wrap(estimator, **{name: fw.span(*ends)}), [], default=False)
    tried = [params[name] for params in space.grid()]
    assert tried == levels
    assert list(map(type, tried)) == list(map(type, levels))
