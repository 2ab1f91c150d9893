"""What a benchmark row is."""

from collections.abc import Callable
from dataclasses import dataclass, field

WORKLOADS = {}
# The workloads that tune a built-in model over a grid.
TUNING = (
    *("knn-churn", "knn-fashion", "forest-mtry", "forest-grid", "svm-churn", "svm-numbers"),
    *("svm-classes", "tree", "elastic-net", "elastic-net-classes", "boosting", "three-models"),
)
# Those that score one setting, where no candidates share work.
ONE_SETTING = (
    *("forest-ames", "forest-vehicle", "forest-large", "svm-2000", "svm-20000"),
    *("linear", "logistic", "lda", "naive_bayes"),
)


@dataclass
class Workload:
    """One job, and how each contestant does it.

    A contestant is a function of the number of cores. It loads its data, and returns the function
    to time, which returns the answers. The first contestant is foldwise.
    """

    name: str
    title: str
    contestants: dict[str, Callable]
    # How far a peer's answers may be from ours, as a share of the largest. None if the jobs differ.
    tolerance: float | dict[str, float] | None
    # The least ratio that we hold ourselves to, by peer.
    targets: dict[str, float] = field(default_factory=dict)

    # For a job with no peer: the most seconds that it may take.
    limit: float | None = None

    def __post_init__(self):
        WORKLOADS[self.name] = self

    def tolerance_of(self, peer):
        return self.tolerance[peer] if isinstance(self.tolerance, dict) else self.tolerance


@dataclass
class Timed:
    """A result that was timed elsewhere, such as in R, so that start-up is left out."""

    seconds: float
    answers: list


def row(*cells):
    """Print a row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*names):
    row(*names)
    print("|---" * len(names) + "|")
