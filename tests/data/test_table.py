"""A table's shortcuts for some of its rows, against the plain matrix."""

import numpy as np
import pytest

from foldwise.data import roles
from foldwise.data.table import Column, Table


@pytest.mark.parametrize("size", [10, 30_000])
@pytest.mark.parametrize("chosen", [[3], [19, 0, 7, 8], []])
def test_some_rows_have_the_totals_and_columns_of_their_matrix(size, chosen):
    rng = np.random.default_rng(size)
    values, rows = rng.normal(size=(20_000, 20)), rng.integers(20_000, size=size)
    table = Table(values, [Column(f"x{j}") for j in range(20)]).take(rows)
    weights = rng.uniform(size=size)
    assert table.totals(weights) == pytest.approx(weights @ values[rows])
    np.testing.assert_array_equal(table.select(chosen).values, values[rows][:, chosen])


@pytest.mark.parametrize("place", [0, 5000, -1])
def test_a_tall_matrix_has_its_ends_wherever_they_are(place):
    values = np.zeros((10_050, 3))
    values[1::7], values[:, 2], values[place, :2] = np.nan, np.nan, [-4, 9]
    np.testing.assert_array_equal(roles._ends(values), [[-4, 0, np.nan], [0, 9, np.nan]])
