import signal

import matplotlib
import pytest

matplotlib.use("agg")
# A shell's background job ignores Ctrl-C, which some tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def fresh_state():
    """Each test has its own count of test-set uses, and leaves no figure open."""
    from matplotlib import pyplot

    from foldwise.process_state import PROCESS

    PROCESS.test_uses.clear()
    yield
    pyplot.close("all")


def pytest_addoption(parser):
    parser.addoption(
        "--thorough", action="store_true", help="every kill and corruption, not a sample"
    )


@pytest.fixture
def thorough(request):
    return request.config.getoption("--thorough")
