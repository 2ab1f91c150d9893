"""Random forests and bagged trees: the largest serves every smaller number of trees."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self, TypedDict

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.components import Parameter, Run, Spec, Tunable, switch
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.errors import FitError
from foldwise.models.capabilities import Shuffles
from foldwise.models.family import Family, Grid, Outputs, doubling, registered
from foldwise.models.score import Score
from foldwise.models.trees.layout import MAX_DEPTH, NO_LIMIT, Batch, Rules, min_leaf_parameter
from foldwise.models.trees.plain import first_trees
from foldwise.models.trees.reading import gains, verify_trees
from foldwise.models.trees.voting import running_votes, shuffled_votes, vote
lazy from foldwise.models.trees.binning import shared_bins, unbinned
lazy from foldwise.models.trees.grower import draw_bootstrap
lazy from foldwise.models.trees.growing import grow_trees, ranked_rows

_MOST_ROWS_UNBINNED = 1000


class ForestState(TypedDict):
    batches: list[Batch]
    trees: int  # how many of the batches' trees it uses
    classes: int


class Forest(Family[ForestState]):
    """Trees grown on bootstrap samples, each split choosing among `mtry` random columns.

    Args:
        mtry: Columns tried at a split. By default their square root, or a third for regression.
        trees: How many trees.
        min_leaf: The fewest distinct rows in a leaf. By default 1, or 5 for regression.
        max_depth: The most splits from the root to a leaf. By default there is no limit.
        exact: Whether to try every cut. Otherwise, past 1,000 rows, cuts lie between quantiles.
    """

    name = "forest"
    parameters = (
        Parameter(
            "mtry",
            None,
            "whole",
            low=1,
            log=True,
            simpler="lower",
            limit=lambda _, columns: columns,
        ),
        Parameter("trees", 500, "whole", low=1, high=100_000, log=True, simpler="lower", cost=1),
        min_leaf_parameter(None),
        MAX_DEPTH,
        switch("exact", False),
    )
    measures = ("impurity",)
    shared = frozenset({"trees"})
    libraries = ("foldwise.models.trees.binning", "foldwise.models.trees.growing")

    if TYPE_CHECKING:

        def __call__(
            self,
            mtry: Tunable[int | None] = ...,
            trees: Tunable[int] = ...,
            min_leaf: Tunable[int | None] = ...,
            max_depth: Tunable[int | None] = ...,
            exact: Tunable[bool] = ...,
        ) -> Spec[Self]: ...

    def usual_mtry(self, columns: int, classes: int) -> int:
        return max(math.isqrt(columns) if classes else columns // 3, 1)

    def default_space(self, sample: Sample) -> Grid:
        columns = len(sample.x.columns)
        small = len(sample) <= 500 and columns <= 200
        return {
            # Among very many columns, each doubling of mtry is dear, so the search starts lower.
            "mtry": doubling(min(self.usual_mtry(columns, sample.classes), 64), 1, columns),
            "trees": 500 if small else 200 if len(sample) <= 50_000 else 100,
            "min_leaf": 1 if sample.classes or len(sample) <= 1500 else 5,
        }

    def work(self, rows: int, columns: int) -> float:
        return 500 * rows * math.log2(rows + 1) * (self.usual_mtry(columns, 2) + 3)

    def cost(self, settings: Settings, rows: int, columns: int) -> float:
        usual = self.usual_mtry(columns, 2)
        depth = min(
            settings["max_depth"] or NO_LIMIT, math.log2(rows / (settings["min_leaf"] or 1) + 1)
        )
        share = ((settings["mtry"] or usual) + 3) / (usual + 3) * depth / math.log2(rows + 1)
        return super().cost(settings, rows, columns) * float(share)

    def check(self, sample: Sample, settings: Settings) -> None:
        if (settings["mtry"] or 0) > len(sample.x.columns):
            raise FitError(
                f"mtry is {settings['mtry']}, but there are only {len(sample.x.columns)} columns. "
                "Use a smaller mtry."
            )

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[ForestState]:
        first = settings[0]
        ranks, rows = ranked_rows(sample, run)
        min_leaf = first["min_leaf"] or (1 if sample.classes else 5)
        mtry = first["mtry"] or self.usual_mtry(len(sample.x.columns), sample.classes)
        rules = Rules(
            mtry,
            min_split=2 * min_leaf,
            min_leaf=min_leaf,
            max_depth=first["max_depth"] or NO_LIMIT,
            min_risk=0.0,
        )
        exact = first["exact"] or np.count_nonzero(rows.weight) <= _MOST_ROWS_UNBINNED
        binned = unbinned() if exact else shared_bins(sample, ranks, rows, run)
        seeds = _tree_seeds(run.seed, max(setting["trees"] for setting in settings))
        shares = np.array_split(seeds, min(run.threads, len(seeds)))
        grown = run.map(
            lambda share: grow_trees(ranks, binned, rows, rules, share, run.stop), shares
        )
        batches = [batch for part in grown for batch in part]
        return [
            {"batches": batches, "trees": s["trees"], "classes": sample.classes} for s in settings
        ]

    def predict(self, states: Sequence[ForestState], x: Table, run: Run) -> Outputs:
        sizes, first = [state["trees"] for state in states], states[0]
        votes = running_votes(first["batches"], sizes, x, max(first["classes"], 1), run)
        return Outputs(votes / np.array(sizes)[:, None, None])

    def predict_shuffled(
        self, state: ForestState, x: Table, shuffles: Shuffles, run: Run
    ) -> Outputs:
        trees, width = state["trees"], max(state["classes"], 1)
        return Outputs(shuffled_votes(state["batches"], trees, x, width, shuffles, run) / trees)

    def score(self, state: ForestState, x: Table) -> Score:
        return Score(
            inputs=x.values,
            sources=np.arange(len(x.columns)),
            start=np.zeros(max(state["classes"], 1)),
            trees=first_trees(state["batches"], state["trees"]),
            tree_factor=1 / state["trees"],
        )

    def verify(self, state: ForestState, columns: int) -> None:
        for batch in state["batches"]:
            verify_trees(batch, columns, max(state["classes"], 1))

    def importance(self, state: ForestState, measure: str, columns: int) -> Array:
        return gains(state["batches"], state["trees"], columns) / state["trees"]

    def out_of_bag(self, states: Sequence[ForestState], sample: Sample, run: Run) -> Outputs:
        values, counts, means = sample.x.values, np.empty(len(sample)), {}
        votes, voters = np.zeros((len(sample), max(sample.classes, 1))), np.zeros((len(sample), 1))
        sizes = {state["trees"] for state in states}
        for tree, seed in enumerate(_tree_seeds(run.seed, max(sizes))):
            run.check_stop()
            draw_bootstrap(np.array([seed]), counts)
            unseen = np.flatnonzero(counts == 0)
            theirs = votes[unseen]
            vote(states[0]["batches"], tree, tree + 1, values[unseen], theirs)
            votes[unseen], voters[unseen] = theirs, voters[unseen] + 1
            if tree + 1 in sizes:
                if not voters.all():
                    raise FitError(f"Each of the {tree + 1} trees drew some row. Use more trees.")
                means[tree + 1] = votes / voters
        return Outputs(np.array([means[state["trees"]] for state in states]))


class Bagging(Forest):
    """Trees grown on bootstrap samples. It is a forest whose splits try every column by default.

    Args:
        mtry: Columns tried at a split. By default all of them.
        trees: How many trees.
        min_leaf: The fewest distinct rows in a leaf. By default 1, or 5 for regression.
        max_depth: The most splits from the root to a leaf. By default there is no limit.
        exact: Whether to try every cut. Otherwise, past 1,000 rows, cuts lie between quantiles.
    """

    name = "bagging"

    def usual_mtry(self, columns: int, classes: int) -> int:
        return columns

    def default_space(self, sample: Sample) -> Grid:
        return {
            "trees": 100,
            "min_leaf": [leaf for leaf in (1, 4, 16) if leaf <= len(sample) // 4] or 1,
        }


def _tree_seeds(seed: int, trees: int) -> Array:
    """A longer list begins with the shorter, so a forest is the start of every larger one."""
    return np.random.SeedSequence(seed).generate_state(trees, np.uint64)


forest = registered(Forest())
bagging = registered(Bagging())
