"""Gradient boosting on LightGBM. Its trees are kept as arrays, and routed as ours are."""

import math
import re
from collections.abc import Sequence
from contextlib import nullcontext
from threading import Lock
from typing import Any

import numpy as np

from foldwise.arrays import Array, Settings, State
from foldwise.components import Parameter, Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.errors import FoldwiseError, blaming
from foldwise.models.family import Family, Outputs, Shuffles, registered
from foldwise.models.shares import class_shares, present_classes
from foldwise.models.trees.layout import (
    LEAF,
    LEFT,
    NO_ALTERNATIVES,
    NODE,
    OUTPUT,
    RIGHT,
    min_leaf_parameter,
)
from foldwise.models.trees.reading import gains, verify_trees
from foldwise.models.trees.voting import running_votes, shuffled_votes

_CATEGORICAL, _MISSING_GOES_LEFT, _MISSING_SHIFT, _MISSING_IS_NAN = 1, 2, 2, 2
_MANY_CELLS, _BINNING = 20_000_000, Lock()


class Boosting(Family):
    """Small trees, each fitted to the errors of those before it. The defaults are LightGBM's.

    Args:
        trees: How many rounds. The longest run serves every smaller number.
        rate: How much of each tree's correction is taken.
        leaves: The most leaves in a tree.
        min_leaf: The fewest rows in a leaf.
    """

    name = "boosting"
    parameters = (
        Parameter("trees", 100, "whole", low=1, high=20_000, log=True, simpler="lower", cost=1),
        Parameter("rate", 0.1, "real", low=0, high=1, above_low=True, log=True, simpler="lower"),
        Parameter("leaves", 31, "whole", low=2, high=4096, log=True, simpler="lower", cost=0.5),
        min_leaf_parameter(20),
    )
    measures = ("gain",)
    shared = frozenset({"trees"})
    variability = "averaged"
    libraries = ("lightgbm", "foldwise.models.trees.routing")

    def accept(self, sample: Sample) -> None:
        try:
            import lightgbm  # noqa: F401
        except OSError as error:
            raise FoldwiseError(
                f"boosting needs LightGBM, which cannot load ({error}). Install the OpenMP "
                "library: libgomp1 on Debian, or libomp on macOS."
            ) from None

    def default_space(self, sample: Sample) -> dict[str, Any]:
        rows = len(sample)
        leaves = 4 * 2 ** sum(rows > size for size in (500, 2000, 50_000))
        return {
            "trees": [25, 50, 100, 200, 400] if rows <= 2000 else [25, 50, 100, 200],
            "leaves": [leaves, 2 * leaves],
            # A small table can afford smaller steps, which overfit it less.
            "rate": 0.05 if rows <= 500 else 0.1,
            "min_leaf": min(max(rows // 40, 2), 20),
        }

    def work(self, rows: int, columns: int) -> float:
        return 100 * (3 * rows + 30 * min(rows, 255)) * columns * math.log2(31) / 4

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[State]:
        import lightgbm

        present, y = present_classes(sample) if sample.classes else (np.empty(0, np.intp), sample.y)
        # LightGBM keeps the target in float32, so a large offset would swamp it.
        centre, spread = (0.0, 1.0) if sample.classes else (float(y.mean()), float(y.std()) or 1.0)
        outputs, first = len(present) if len(present) > 2 else 1, settings[0]
        classifying = "multiclass" if outputs > 1 else "binary"
        options = {
            "objective": classifying if sample.classes else "regression",
            "num_class": outputs,
            "learning_rate": first["rate"],
            "num_leaves": first["leaves"],
            "min_data_in_leaf": first["min_leaf"],
            "seed": run.seed,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        weights = None if sample.weights is None else sample.row_weights
        categories = np.flatnonzero(sample.x.categorical).tolist()
        with blaming("LightGBM"):
            # Binning a large table needs a copy of its rows, so fits take turns at that.
            with _BINNING if len(sample) * len(sample.x.columns) > _MANY_CELLS else nullcontext():
                rows = lightgbm.Dataset(
                    sample.x.values,
                    (y - centre) / spread,
                    weight=weights,
                    categorical_feature=categories or "auto",
                    params=options,
                ).construct()
            booster = lightgbm.Booster(options, rows)
            for _ in range(max(setting["trees"] for setting in settings)):
                run.check_stop()
                booster.update()
            batch = _as_arrays(booster.model_to_string(), outputs)
        state = {
            "batches": [batch],
            "classes": sample.classes,
            "present": present,
            "outputs": outputs,
            "centre": centre,
            "spread": spread,
        }
        return [{**state, "trees": setting["trees"]} for setting in settings]

    def predict(self, states: Sequence[State], x: Table, run: Run) -> Outputs:
        first = states[0]
        sizes = [state["trees"] * first["outputs"] for state in states]
        scores = running_votes(first["batches"], sizes, x, first["outputs"], run)
        return _outputs(scores, first)

    def predict_shuffled(self, state: State, x: Table, shuffles: Shuffles, run: Run) -> Outputs:
        trees, width = state["trees"] * state["outputs"], state["outputs"]
        return _outputs(shuffled_votes(state["batches"], trees, x, width, shuffles, run), state)

    def verify(self, state: State, columns: int) -> None:
        for batch in state["batches"]:
            verify_trees(batch, columns, state["outputs"])

    def importance(self, state: State, measure: str, columns: int) -> Array:
        # The gains are on the standardised target.
        trees = state["trees"] * state["outputs"]
        return gains(state["batches"], trees, columns) * state["spread"] ** 2


def _outputs(scores: Array, state: State) -> Outputs:
    if state["classes"]:
        return Outputs(class_shares(scores, state))
    return Outputs(scores * state["spread"] + state["centre"])


def _as_arrays(text: str, outputs: int) -> dict[str, Array]:
    """LightGBM's text form as our nodes.

    The children of a tree's split i go at 2i + 1 and 2i + 2.
    """
    text = text[: text.index("end of trees")]

    def field(name: str, dtype: Any = np.int64) -> Array:
        return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), dtype)

    leaves = field("num_leaves")
    splits, roots = leaves - 1, np.cumsum(2 * leaves - 1) - (2 * leaves - 1)
    tree = np.repeat(np.arange(len(leaves)), splits)
    first_split, first_leaf = np.cumsum(splits) - splits, np.cumsum(leaves) - leaves
    child = roots[tree] + 2 * (np.arange(len(tree)) - first_split[tree]) + 1
    split_at, leaf_at = roots[tree], np.repeat(roots, leaves)
    for side, target in enumerate((field("left_child"), field("right_child"))):
        inner = target >= 0
        split_at[(first_split[tree] + target)[inner]] = child[inner] + side
        leaf_at[(first_leaf[tree] + ~target)[~inner]] = child[~inner] + side
    nodes, answers = np.zeros(len(split_at) + len(leaf_at), NODE), np.zeros(len(leaf_at), OUTPUT)
    answers["value"] = field("leaf_value", float)
    answers["label"] = np.repeat(np.arange(len(leaves)) % outputs, leaves)
    nodes["column"][leaf_at] = LEAF
    nodes["first"][leaf_at] = range(len(leaf_at))
    nodes["last"][leaf_at] = range(1, len(leaf_at) + 1)
    threshold, kind = field("threshold", float), field("decision_type")
    # LightGBM sends a value left if it is at most the threshold, and takes a blank for 0 if
    # training had none.
    blank_left = np.where(
        kind >> _MISSING_SHIFT == _MISSING_IS_NAN, kind & _MISSING_GOES_LEFT, threshold >= 0
    )
    by_level = (kind & _CATEGORICAL) > 0
    nodes["column"][split_at] = field("split_feature")
    nodes["child"][split_at] = child
    nodes["gain"][split_at] = field("split_gain", float)
    nodes["threshold"][split_at] = np.nextafter(threshold, np.inf)
    nodes["missing"][split_at] = np.where((blank_left > 0) & ~by_level, LEFT, RIGHT)
    levels, ends = _left_levels(field("cat_boundaries"), field("cat_threshold"))
    nodes["first"][split_at[by_level]], nodes["last"][split_at[by_level]] = ends[:-1], ends[1:]
    return {
        "nodes": nodes,
        "levels": levels,
        "outputs": answers,
        "surrogates": NO_ALTERNATIVES,
        "roots": roots,
    }


def _left_levels(boundaries: Array, words: Array) -> tuple[Array, Array]:
    """Each split's set of bits as a list of the levels that go left, and where each list ends."""
    sizes = np.diff(boundaries)[boundaries[1:] > 0]
    starts = np.cumsum(sizes) - sizes
    bits = np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))
    split = np.searchsorted(32 * starts, bits, "right") - 1
    levels = 2 * (bits - 32 * starts[split]) + LEFT
    return levels.astype(np.uint32), np.searchsorted(split, np.arange(len(sizes) + 1))


boosting = registered(Boosting())
