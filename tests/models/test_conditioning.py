"""Nearly collinear columns, extreme units, and errors for rows that are not independent."""

import numpy as np
import pytest
from made import numbers

import foldwise as fw
from foldwise.models.family import FAMILIES

_ = fw.models  # Importing it fills the register.
QUICK = {"forest": {"trees": 10}, "bagging": {"trees": 10}, "neural_net": {"epochs": 5}}
RNG = np.random.default_rng(0)
YEAR = RNG.uniform(1990, 2025, 400)
CENTRED = (YEAR - 2007) / 10
CURVE = CENTRED**4 + CENTRED**3 - 2 * CENTRED**2 + RNG.normal(0, 0.05, 400)
POWERS = np.arange(1, 5)


def answers(model, x, y):
    return numbers(fw.fit(model, fw.Dataset(x, y), workers=1).predict(x))[:, -1]


@pytest.mark.parametrize(
    ("model", "y"),
    [
        ("linear", CURVE),
        ("robust", CURVE),
        (fw.models.elastic_net(penalty=0), CURVE),
        ("logistic", CURVE + RNG.normal(size=400) > 0),
        ("lda", CURVE + RNG.normal(size=400) > 0),
    ],
    ids=["linear", "robust", "elastic_net", "logistic", "lda"],
)
def test_powers_of_the_year_fit_as_those_of_the_centred_year_do(model, y):
    raw, centred = (answers(model, x[:, None] ** POWERS, y) for x in (YEAR, CENTRED))
    np.testing.assert_allclose(raw, centred, atol=1e-3)


def test_exactly_collinear_columns_share_their_coefficient():
    model = fw.fit("linear", fw.Dataset({"a": CENTRED, "b": CENTRED, "y": 2 * CENTRED}, "y"))
    np.testing.assert_allclose(model.table("coefficients")["coefficient"], [0, 1, 1], atol=1e-9)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("power", [-96, 96])
def test_the_most_extreme_units_admitted_give_the_usual_answer(name, power):
    """Powers of two lose no digits. Past these, the table itself is refused."""
    x = np.random.default_rng(1).normal(size=(80, 2))
    y = x[:, 0] + np.random.default_rng(2).normal(size=80)
    y = y if "regression" in FAMILIES[name].tasks else y > 0
    model = FAMILIES[name](**QUICK.get(name, {}))
    np.testing.assert_allclose(answers(model, x * 2.0**power, y), answers(model, x, y), atol=1e-6)


@pytest.mark.parametrize("name", ["linear", "logistic"])
def test_copies_in_a_group_do_not_shrink_a_standard_error(name):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 1))
    y = x[:, 0] + rng.normal(size=200)
    y = y if name == "linear" else y > 0
    copies = np.tile(np.arange(200), 9)
    once, grouped = (
        fw.fit(name, data).table("coefficients")["se"]
        for data in (fw.Dataset(x, y), fw.Dataset(x[copies], y[copies], groups=copies))
    )
    np.testing.assert_allclose(grouped, once, rtol=0.2)
