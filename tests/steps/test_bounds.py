"""Wild values, and predictions below 0."""

import numpy as np
import pytest

import foldwise as fw

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")


def table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 2))
    return x, x.sum(1) + rng.normal(size=300) / 10


def test_clipping_changes_nothing_near_the_training_rows_and_bounds_the_rest():
    x, y = table()
    plain, clipped = (fw.fit("linear", fw.Dataset(x, y), steps=s) for s in (None, ["clip"]))
    np.testing.assert_allclose(clipped.predict(1.3 * x), plain.predict(1.3 * x))
    far, further = clipped.predict(np.array([[1e3, 0], [1e12, 0]]))["predicted"]
    assert 3 < far == further < 7


def test_one_wild_training_value_does_not_flatten_its_column():
    x, y = table()
    x[0, 0] = 1e6
    model = fw.fit("linear", fw.Dataset(x, y), steps=["clip"])
    assert model.predict(np.array([[1.0, 0]]))["predicted"][0] > 0.4


@pytest.mark.parametrize(("lowest", "floored"), [(0, True), (-0.1, False)])
def test_a_target_that_is_never_negative_is_not_predicted_so(lowest, floored):
    x, y = table()
    model = fw.fit("linear", fw.Dataset(x, np.maximum(y, lowest)), steps=["not_negative"])
    assert (model.predict(x)["predicted"].min() == 0) == floored
