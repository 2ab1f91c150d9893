import matplotlib
import pytest

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def fresh_state():
    """Each test has its own count of test-set uses, and leaves no figure open."""
    from matplotlib import pyplot

    from foldwise.study import testing

    testing._USES.clear()
    yield
    pyplot.close("all")
