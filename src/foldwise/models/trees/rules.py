"""A pruned tree for people: its rules, and its table of complexities."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np

from foldwise.arrays import State
from foldwise.data.table import Column
from foldwise.models.trees.layout import LEAF

_MOST_LEVELS = 8


def cp_table(state: State) -> dict[str, list[Any]]:
    """For each tree in the pruning sequence: the least cp that gives it, its splits and error."""
    root, split = state["risk"][0] or 1.0, np.flatnonzero(state["complexity"])
    child = state["nodes"]["child"][split]
    saved = state["risk"][split] - state["risk"][child] - state["risk"][child + 1]
    order = np.argsort(-state["complexity"][split], kind="stable")
    prices = state["complexity"][split][order] / root
    starts = np.flatnonzero(np.diff(prices, prepend=np.inf) < -1e-10 * prices)
    splits = [*starts.tolist(), len(split)]
    errors = 1 - np.r_[0, np.cumsum(saved[order])][splits] / root
    return {
        "cp": [*prices[starts].tolist(), state["cp"]],
        "splits": splits,
        "relative_error": errors.tolist(),
    }


def walk(state: State) -> Iterator[tuple[int, int, str]]:
    """Each node of the pruned tree, parents first, with its depth and the rule that leads to it."""
    columns = [Column.from_json(fields) for fields in state["columns"]]
    waiting = [(0, 0, "all rows")]
    while waiting:
        node, depth, rule = waiting.pop()
        yield node, depth, rule
        split = state["nodes"][node]
        if split["column"] != LEAF and state["complexity"][node]:
            levels = state["levels"][split["first"] : split["last"]]
            for side in (1, 0):
                waiting.append(
                    (
                        split["child"] + side,
                        depth + 1,
                        _rule(columns[split["column"]], split["threshold"], levels, side),
                    )
                )


def _rule(column: Column, threshold: float, levels: Any, side: int) -> str:
    if column.kind != "category":
        shown = (
            str(date(1970, 1, 1) + timedelta(int(np.ceil(threshold))))
            if column.kind == "date"
            else f"{threshold:.6g}"
        )
        return f"{column.name} {'>=' if side else '<'} {shown}"
    names = [column.levels[entry >> 1] for entry in levels if entry & 1 == side]
    more = f" and {len(names) - _MOST_LEVELS} more" if len(names) > _MOST_LEVELS else ""
    verb = "is one of" if len(names) > 1 else "is"
    return f"{column.name} {verb} {', '.join(names[:_MOST_LEVELS])}{more}"


def rule_lines(state: State, labels: Sequence[Any]) -> list[str]:
    lines = []
    for node, depth, rule in walk(state):
        value, is_leaf = state["value"][node], not state["complexity"][node]
        answer = f"{labels[value.argmax()]} ({value.max():.0%})" if labels else f"{value[0]:.6g}"
        lines.append(
            f"{'  ' * depth}{rule}: {state['rows'][node]:,} rows{f' -> {answer}' * is_leaf}"
        )
    return lines
