"""The family `boosting`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.components import Parameter, Run, Spec, Tunable, switch
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.models.boosting.plan import Plan
from foldwise.models.boosting.state import (
    MOST_BINS,
    MOST_LEAVES,
    Boosted,
    Scale,
    column_gains,
    outputs_of,
    verify_boosted,
)
from foldwise.models.capabilities import Shuffles
from foldwise.models.family import Grid, Outputs, registered
from foldwise.models.incremental import Incremental, Learner
from foldwise.models.score import Score
from foldwise.models.trees.layout import Batch, min_leaf_parameter
from foldwise.models.trees.plain import first_trees
from foldwise.models.trees.reading import gains, verify_trees
from foldwise.models.trees.voting import running_votes
lazy from foldwise.models.boosting.learner import Booster
lazy from foldwise.models.boosting.prediction import as_score, running_scores, shuffled_scores


class Format1(Scale):
    """A model saved in format 1. LightGBM grew its trees, which are kept as a forest's are."""

    batches: list[Batch]
    trees: int  # rounds, each of which has a tree for each output
    outputs: int


class Boosting(Incremental[Boosted | Format1]):
    """Small trees, each fitted to the errors of those before it.

    Args:
        trees: How many trees. The longest run serves every smaller number.
        rate: How much of each tree's correction is taken.
        leaves: The most leaves in a tree. A symmetric tree has a power of 2.
        min_leaf: The fewest rows for which a leaf makes a correction.
        symmetric: Whether each level of a tree asks one question of all its rows.
        penalty: The L2 penalty on a leaf's value. For numbers, it is as if the leaf had so many
            more rows with no error.
        row_share: About what share of the rows choose a tree's splits. By default 0.3, or more
            of a tiny table.
        column_share: About what share of the columns is tried at a split.
        noise: The most by which chance lowers a column's gain at a split, as a share of it.
        bins: The most ranges that a column is cut into. By default 32 to 255, by the table's shape.
        cuts: The most cuts of a column that one tree tries. By default fewer, the fewer the rows.
    """

    name = "boosting"
    parameters = (
        Parameter("trees", 100, "whole", low=1, high=20_000, log=True, simpler="lower"),
        Parameter("rate", 0.1, "real", low=0, high=1, above_low=True, log=True, simpler="lower"),
        Parameter("leaves", 31, "whole", low=2, high=MOST_LEAVES, log=True, simpler="lower"),
        min_leaf_parameter(1),
        switch("symmetric", False),
        Parameter("penalty", 3.0, "real", low=0, high=1e6, log=True, simpler="higher"),
        Parameter("row_share", None, "real", low=0, high=1, above_low=True, simpler="lower"),
        Parameter("column_share", 1.0, "real", low=0, high=1, above_low=True, simpler="lower"),
        Parameter("noise", 0.5, "real", low=0, high=1, simpler="higher"),
        Parameter("bins", None, "whole", low=4, high=MOST_BINS, log=True, simpler="lower"),
        Parameter("cuts", None, "whole", low=1, high=MOST_BINS, log=True, simpler="lower"),
    )
    length = "trees"
    replaced_in = (0, 3)
    measures = ("gain",)
    shared = frozenset({"trees"})
    libraries = ("foldwise.models.boosting.learner",)

    if TYPE_CHECKING:

        def __call__(
            self,
            trees: Tunable[int] = ...,
            rate: Tunable[float] = ...,
            leaves: Tunable[int] = ...,
            min_leaf: Tunable[int] = ...,
            symmetric: Tunable[bool] = ...,
            penalty: Tunable[float] = ...,
            row_share: Tunable[float | None] = ...,
            column_share: Tunable[float] = ...,
            noise: Tunable[float] = ...,
            bins: Tunable[int | None] = ...,
            cuts: Tunable[int | None] = ...,
        ) -> Spec[Self]: ...

    def default_space(self, sample: Sample) -> Grid:
        rows = len(sample)
        leaves = 4 * 2 ** sum(rows > size for size in (2000, 50_000))
        return {
            "trees": [25, 50, 100, 200, 400, 800] if rows <= 50_000 else [25, 50, 100, 200, 400],
            "leaves": [leaves, 4 * leaves],
            # A small table can afford smaller steps, which overfit it less.
            "rate": 0.05 if rows <= 2000 else 0.1,
        }

    def cost(self, settings: Settings, rows: int, columns: int, classes: int = 0) -> float:
        return Plan.of(settings, rows, columns).cost(settings["trees"], rows, columns, classes)

    def start(
        self, sample: Sample, settings: Settings, watched: Sequence[Table], run: Run
    ) -> Learner[Boosted]:
        return Booster(sample, Plan.of(settings, len(sample), len(sample.x.columns)), watched, run)

    def predict(self, states: Sequence[Boosted | Format1], x: Table, run: Run) -> Outputs:
        if old := _as_format_1(states[0]):
            trees = old["trees"] * old["outputs"]
            return outputs_of(running_votes(old["batches"], [trees], x, old["outputs"], run), old)
        models = cast(Sequence[Boosted], states)
        lengths = [len(model["sizes"]) for model in models]
        longest = models[lengths.index(max(lengths))]
        return outputs_of(running_scores(longest, lengths, x, run), longest)

    def predict_shuffled(
        self, state: Boosted | Format1, x: Table, shuffles: Shuffles, run: Run
    ) -> Outputs | None:
        if _as_format_1(state):
            return None
        return outputs_of(shuffled_scores(cast(Boosted, state), x, shuffles, run), state)

    def score(self, state: Boosted | Format1, x: Table) -> Score:
        if not (old := _as_format_1(state)):
            return as_score(cast(Boosted, state), x)
        return Score(
            inputs=x.values,
            sources=np.arange(len(x.columns)),
            start=np.full(old["outputs"], float(old["centre"])),
            trees=first_trees(old["batches"], old["trees"] * old["outputs"]),
            tree_factor=old["spread"],
            present=old["present"] if old["classes"] else None,
        )

    def verify(self, state: Boosted | Format1, columns: int) -> None:
        if old := _as_format_1(state):
            for batch in old["batches"]:
                verify_trees(batch, columns, old["outputs"])
        else:
            verify_boosted(cast(Boosted, state), columns)

    def importance(self, state: Boosted | Format1, measure: str, columns: int) -> Array:
        if old := _as_format_1(state):
            found = gains(old["batches"], old["trees"] * old["outputs"], columns)
        else:
            found = column_gains(cast(Boosted, state), columns)
        # The gains are on the standardised target.
        return found * state["spread"] * state["spread"]


def _as_format_1(state: Boosted | Format1) -> Format1 | None:
    return cast(Format1, state) if "batches" in state else None


boosting = registered(Boosting())
