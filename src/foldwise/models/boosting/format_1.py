"""Models saved in format 1. LightGBM grew their trees, which are kept as a forest's are."""

from foldwise.arrays import Array, State
from foldwise.components import Run
from foldwise.data.table import Table
from foldwise.models.trees.reading import gains, verify_trees
from foldwise.models.trees.voting import running_votes


def holds(state: State) -> bool:
    return "batches" in state


def scores(state: State, x: Table, run: Run) -> Array:
    return running_votes(state["batches"], [_size(state)], x, state["outputs"], run)


def verify(state: State, columns: int) -> None:
    for batch in state["batches"]:
        verify_trees(batch, columns, state["outputs"])


def column_gains(state: State, columns: int) -> Array:
    return gains(state["batches"], _size(state), columns)


def _size(state: State) -> int:
    """Each round has a tree for each output."""
    return int(state["trees"] * state["outputs"])
