"""The model `boosting`: its parameters, and the way to each thing that it can do."""

from collections.abc import Sequence
from typing import Any, cast

from foldwise.arrays import Array, Settings, State
from foldwise.components import Parameter, Run, switch
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.models.boosting import format_1
from foldwise.models.boosting.layout import (
    MOST_BINS,
    MOST_LEAVES,
    Boosted,
    column_gains,
    outputs_of,
    verify_boosted,
)
from foldwise.models.boosting.plan import Plan
from foldwise.models.capabilities import Shuffles
from foldwise.models.family import Outputs, registered
from foldwise.models.incremental import Incremental, Learner
from foldwise.models.trees.layout import min_leaf_parameter


class Boosting(Incremental):
    """Small trees, each fitted to the errors of those before it.

    Args:
        trees: How many trees. The longest run serves every smaller number.
        rate: How much of each tree's correction is taken.
        leaves: The most leaves in a tree. A symmetric tree has a power of 2.
        min_leaf: The fewest rows for which a leaf makes a correction.
        symmetric: Whether each level of a tree asks one question of all its rows.
        penalty: The L2 penalty on a leaf's value. For numbers, it is as if the leaf had so many
            more rows with no error.
        row_share: About what share of the rows choose a tree's splits. By default it falls from
            all of a tiny table to a quarter of a large one.
        column_share: About what share of the columns is tried at a split.
        noise: The most by which chance lowers a column's gain at a split, as a share of it.
        bins: The most ranges that a column is cut into. By default 32 to 255, by the table's shape.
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
    )
    length = "trees"
    replaced_in = (0, 3)
    measures = ("gain",)
    shared = frozenset({"trees"})
    variability = "averaged"
    libraries = ("foldwise.models.boosting.learner",)

    def default_space(self, sample: Sample) -> dict[str, Any]:
        rows = len(sample)
        leaves = 4 * 2 ** sum(rows > size for size in (2000, 50_000))
        return {
            "trees": [25, 50, 100, 200, 400, 800] if rows <= 50_000 else [25, 50, 100, 200, 400],
            "leaves": [leaves, 4 * leaves],
            # A small table can afford smaller steps, which overfit it less.
            "rate": 0.05 if rows <= 2000 else 0.1,
        }

    def work(self, rows: int, columns: int) -> float:
        return self.cost(self.choose().settings, rows, columns)

    def cost(self, settings: Settings, rows: int, columns: int, classes: int = 0) -> float:
        return Plan.of(settings, rows, columns).cost(settings["trees"], rows, columns, classes)

    def start(
        self, sample: Sample, settings: Settings, watched: Sequence[Table], run: Run
    ) -> Learner:
        from foldwise.models.boosting.learner import Booster

        return Booster(sample, Plan.of(settings, len(sample), len(sample.x.columns)), watched, run)

    def predict(self, states: Sequence[State], x: Table, run: Run) -> Outputs:
        from foldwise.models.boosting.prediction import running_scores

        if format_1.holds(states[0]):
            return outputs_of(format_1.scores(states[0], x, run), states[0])
        lengths = [len(state["sizes"]) for state in states]
        longest = states[lengths.index(max(lengths))]
        return outputs_of(running_scores(cast(Boosted, longest), lengths, x, run), longest)

    def predict_shuffled(
        self, state: State, x: Table, shuffles: Shuffles, run: Run
    ) -> Outputs | None:
        from foldwise.models.boosting.prediction import shuffled_scores

        if format_1.holds(state):
            return None
        return outputs_of(shuffled_scores(cast(Boosted, state), x, shuffles, run), state)

    def verify(self, state: State, columns: int) -> None:
        if format_1.holds(state):
            format_1.verify(state, columns)
        else:
            verify_boosted(cast(Boosted, state), columns)

    def importance(self, state: State, measure: str, columns: int) -> Array:
        if format_1.holds(state):
            gains = format_1.column_gains(state, columns)
        else:
            gains = column_gains(cast(Boosted, state), columns)
        # The gains are on the standardised target.
        return gains * float(state["spread"]) * float(state["spread"])


boosting = registered(Boosting())
