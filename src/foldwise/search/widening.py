"""When the best value is on the edge of its range, extend the range in the same spacing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from foldwise.engine.engine import Engine
from foldwise.keys import content_key
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results
from foldwise.search.rules import NEGLIGIBLE, best
from foldwise.search.space import Axis, Space
from foldwise.search.strategies import Search

MOST_ROUNDS = 12
# A new candidate's declared cost may be this many times the first grid's highest; or else about
# a second, and more in proportion to the table.
_MOST_GROWTH = 2.0
_ALWAYS_AFFORDABLE, _AFFORDABLE_FOR_A_CELL = 1e9, 2000
type Verdict = Literal["inside", "flat", "limit", "edge", "rounds", "costly"]


@dataclass(frozen=True)
class Edge:
    """How one parameter's range ended up around its best value."""

    model: str
    parameter: str
    verdict: Verdict
    best: float
    first: tuple[float, float]
    last: tuple[float, float]

    @property
    def widened(self) -> bool:
        return self.first != self.last

    def __str__(self) -> str:
        name, (low, high) = f"{self.parameter} of {self.model}", self.last
        if self.verdict == "edge":
            return (
                f"The best {name}, {self.best:.4g}, is on the edge of its range ({low:.4g} to "
                f"{high:.4g}), so a better one may lie beyond. Use widen=True (--widen) to look."
            )
        start = f"Kept {name} at {low:.4g} to {high:.4g}"
        if self.widened:
            start = f"Widened {name} to run from {low:.4g} to {high:.4g}"
        ending = {
            "inside": "is inside the range",
            "flat": "is on the edge, but the curve there is flat within its noise",
            "limit": "is at the hard limit",
            "costly": "is on the edge, but a fit beyond it would take too long. To try one, give "
            "your own grid",
            "rounds": f"is still on the edge after {MOST_ROUNDS} extensions",
        }[self.verdict]
        return f"{start}: the best, {self.best:.4g}, {ending}."


def widen(
    spaces: Sequence[Space], engine: Engine, search: Search, wanted: bool | None
) -> list[Edge]:
    """Extend the grids that may be extended, and say how every numeric grid ended."""
    results = engine.results
    first = {(s.label, name): axis.numbers for s in spaces for name, axis in s.axes.items()}
    allowances = {space.label: _allowance(space, results) for space in spaces}
    for round_ in range(MOST_ROUNDS + 1):
        edges, added = [], []
        for space in (space for space in spaces if results.finished(space.label)):
            winner, extended = best(results, space.label), False
            for name, axis in list(space.axes.items()):
                original = first[space.label, name]
                if len(original) < 2 or name not in winner.params:
                    continue
                verdict, values = _judge(results, winner, name, axis, len(original))
                may_widen = axis.default if wanted is None else wanted
                if not may_widen and verdict not in ("inside", "limit"):
                    verdict = "edge"
                elif verdict == "rounds" and round_ < MOST_ROUNDS:
                    allowance = allowances[space.label]
                    if values := [v for v in values if _cost(space, results, name, v) <= allowance]:
                        space.extend(name, values)
                        extended = True
                    else:
                        verdict = "costly"
                ends = (original[0], original[-1]), (axis.numbers[0], axis.numbers[-1])
                edges.append(Edge(space.label, name, verdict, winner.params[name], *ends))
            if extended:
                known = len(results.candidates)
                added += [c for c in space.enter_grid(results) if c.id >= known]
        if not added:
            break
        search.evaluate(engine, added)
    return edges


def _allowance(space: Space, results: Results) -> float:
    """The most that widening may spend on one fit, as a declared cost."""
    first_grid = [results.cost(c) for c in results.candidates if c.model == space.label]
    cells = len(results.sample) * len(results.sample.x.columns)
    for_the_table = _ALWAYS_AFFORDABLE + _AFFORDABLE_FOR_A_CELL * cells
    return max(_MOST_GROWTH * max(first_grid, default=0), for_the_table)


def _cost(space: Space, results: Results, name: str, value: float) -> float:
    """That of the dearest candidate which this value would add to the grid."""
    rows, columns = len(results.sample), len(results.sample.x.columns)
    return max(space.recipe(params | {name: value}).cost(rows, columns) for params in space.grid())


def _judge(
    results: Results, winner: Candidate, name: str, axis: Axis, original: int
) -> tuple[Verdict, list[float]]:
    """The verdict if no more rounds were allowed, and the values to try next."""
    line = _line(results, winner, name)
    usable = [
        value for value in axis.numbers if value in line and results.status(line[value]) != "failed"
    ]
    value = winner.params[name]
    if usable[0] < value < usable[-1]:
        return "inside", []
    outward = axis.numbers if value == usable[-1] else axis.numbers[::-1]
    if outward[-1] != value or len(usable) < 2:
        return "limit", []
    geometric = _is_geometric(outward, axis.parameter.log)
    # A step by a factor goes far. Where each costs a new or a longer fit, take one.
    cheap = axis.parameter.cost < 0.5 and (axis.shared or original > 3)
    reach = min(original, 5) if not geometric else 2 if cheap else 1
    values = _continue(outward, geometric, reach, axis, results)
    if not values:
        return "limit", []
    inner = line[(usable if outward[0] < value else usable[::-1])[-min(reach + 1, len(usable))]]
    return "flat" if _within_noise(
        results, winner, inner, axis.parameter.cost
    ) else "rounds", values


def _line(results: Results, winner: Candidate, name: str) -> dict[float, Candidate]:
    """The candidates that differ from the winner in this parameter alone."""

    def rest(candidate: Candidate) -> list[str]:
        return [content_key(value) for key, value in candidate.params.items() if key != name]

    same, own = rest(winner), (c for c in results.candidates if c.model == winner.model)
    return {c.params[name]: c for c in own if name in c.params and rest(c) == same}


def _is_geometric(values: list[float], by_default: bool) -> bool:
    *before, inner, edge = values[-3:]
    if inner * edge <= 0:
        return False
    if not before or before[0] * inner <= 0:
        return by_default or max(edge / inner, inner / edge) >= 4
    uneven_steps = abs((edge - inner) / (inner - before[0]) - 1)
    uneven_ratios = abs(math.log(edge / inner) / math.log(inner / before[0]) - 1)
    return bool(uneven_ratios < uneven_steps)


def _continue(
    values: list[float], geometric: bool, count: int, axis: Axis, results: Results
) -> list[float]:
    """The next values in the same spacing. One that passes a hard limit becomes the limit."""
    (inner, edge), parameter = values[-2:], axis.parameter
    low, high, open_low = parameter.low, parameter.high, parameter.above_low
    if parameter.kind == "any" and min(values) >= 0:
        low, open_low = (1 if axis.whole and min(values) else 0), not axis.whole
    if parameter.limit is not None:
        fewest = min(
            len(split.fit_rows(len(results.sample))) for split in results.resamples.splits[:100]
        )
        high = min(high, parameter.limit(fewest, len(results.sample.x.columns)))
    found = []
    for i in range(1, count + 1):
        value = edge * (edge / inner) ** i if geometric else edge + (edge - inner) * i
        value = min(
            max(float(f"{value:.12g}") if abs(value) > 1e-12 * abs(edge) else 0.0, low), high
        )
        value = round(value) if axis.whole else float(value)
        if (
            (value - edge) * (edge - inner) > 0
            and value not in found
            and not (open_low and value == low)
        ):
            found.append(value)
    return found


def _within_noise(results: Results, winner: Candidate, inner: Candidate, cost: float) -> bool:
    """Whether the gain over the last stretch is within its own noise, or a trifle."""
    gain = results.merit(winner) - results.merit(inner)
    if results.status(inner) == "dropped":
        gaps = results.outcome(winner).scores[:, 0] - results.outcome(inner).scores[:, 0]
        return bool(np.nanmax(np.abs(gaps), initial=0) == 0)
    # The faster the work grows with a parameter, the more a further step has to promise.
    trifle = max(
        max(NEGLIGIBLE, cost) * results.standard_error(winner), 1e-9 * abs(results.merit(winner))
    )
    return gain <= max(results.standard_error(winner, inner), trifle)
