"""Fit and apply the machines of several settings, sharing distances, kernel rows and solutions."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array

from foldwise.arrays import Array, Settings
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.models.svm.cost_path import CostPath
from foldwise.models.svm.kernels import Kernel, Machines, Products, factors
from foldwise.models.svm.pairs import rows_of_pairs

_BLOCK_CELLS, _MOST_DECISIONS = 1 << 18, 1 << 20
# A machine uses the vectors of only two classes, so with more than these its row is mostly zeros.
_MOST_CLASSES_DENSE = 20


class _Point(NamedTuple):
    """What tells one setting's solution from another's, in the order in which they are solved."""

    kernel: Kernel
    epsilon: float
    cost: float


class _Problem(NamedTuple):
    """One machine's rows, their targets, and their bounds at cost 1."""

    rows: Array
    target: Array
    low: Array
    high: Array


class _Solution(NamedTuple):
    support: Array
    coefficients: Array
    bias: float


def _point(setting: Settings, sample: Sample) -> _Point:
    gamma = setting["gamma"] or 1 / len(sample.x.columns)
    kernel = Kernel(setting["kernel"], gamma, setting["degree"])
    return _Point(kernel, 0.0 if sample.classes else setting["epsilon"], setting["cost"])


def _problems(sample: Sample, present: Array, y: Array) -> Iterator[_Problem]:
    weights = sample.row_weights
    if not sample.classes:
        yield _Problem(np.arange(len(sample)), y, low=-weights, high=weights)
    for first, _, rows in rows_of_pairs(sample.y, present):
        signs = np.where(sample.y[rows] == first, 1.0, -1.0)
        bounds = signs * weights[rows]
        yield _Problem(rows, signs, low=np.minimum(bounds, 0), high=np.maximum(bounds, 0))


def _solve(
    problem: _Problem, x: Array, points: Sequence[_Point], run: Run
) -> Iterator[tuple[_Point, _Solution]]:
    """One machine at each of these points, which are distinct and sorted."""
    radial = points[0].kernel.kind == "radial"
    kernels = len({point.kernel for point in points})
    path = CostPath(Products(x[problem.rows], radial, kernels), run)
    for kernel, same_kernel in groupby(points, lambda point: point.kernel):
        path.use(kernel)
        for epsilon, same_epsilon in groupby(same_kernel, lambda point: point.epsilon):
            costs = [point.cost for point in same_epsilon]
            solved = path.solve(problem.target, problem.low, problem.high, epsilon, costs)
            for cost, (b, bias) in zip(costs, solved, strict=True):
                yield (
                    _Point(kernel, epsilon, cost),
                    _Solution(problem.rows[b != 0], b[b != 0], bias),
                )


def fit_machines(
    sample: Sample, settings: Sequence[Settings], present: Array, run: Run
) -> list[Machines]:
    """A state for each setting. They have one kind of kernel, and share their support vectors."""
    x, radial = sample.x.values, settings[0]["kernel"] == "radial"
    origin = x.mean(0) if radial else np.zeros(x.shape[1])
    x, scaled = x - origin, not sample.classes and settings[0]["scale"] and len(sample) > 1
    centre, spread = 0.0, 1.0
    if scaled:
        centre = float(np.average(sample.y, weights=sample.weights))
        variance = sample.row_weights @ (sample.y - centre) ** 2 / (len(sample) - 1)
        spread = float(np.sqrt(variance)) or 1.0
    points = [_point(setting, sample) for setting in settings]
    solutions: dict[_Point, list[_Solution]] = {point: [] for point in points}
    used = np.zeros(len(x), bool)
    for problem in _problems(sample, present, (sample.y - centre) / spread):
        for point, solution in _solve(problem, x, sorted(solutions), run):
            solutions[point].append(solution)
            used[solution.support] = True
    vectors, place = x[used], np.cumsum(used) - 1
    return [
        Machines(
            kernel=(point.kernel.kind, point.kernel.gamma, point.kernel.degree),
            vectors=vectors,
            origin=origin,
            support=[place[solution.support] for solution in solutions[point]],
            coefficients=[solution.coefficients for solution in solutions[point]],
            biases=np.array([solution.bias for solution in solutions[point]]),
            centre=centre,
            spread=spread,
            classes=sample.classes,
            present=present,
        )
        for point in points
    ]


def decide(states: Sequence[Machines], x: Array, run: Run) -> Array:
    """Decision values: states by rows by machines."""
    return np.concatenate(map_decisions(lambda _, values: values, states, x, run), axis=1)


def map_decisions[T](
    use: Callable[[slice, Array], T], states: Sequence[Machines], x: Array, run: Run
) -> list[T]:
    """Call `use` on each block of rows and its decision values, since all may not fit in memory."""
    first, radial = states[0], Kernel(*states[0]["kernel"]).kind == "radial"
    machines, groups = len(first["biases"]), dict[Kernel, list[int]]()
    for i, state in enumerate(states):
        groups.setdefault(Kernel(*state["kernel"]), []).append(i)
    weights = {kernel: _weights([states[i] for i in places]) for kernel, places in groups.items()}
    biases = np.array([state["biases"] for state in states])[:, None]
    left, right = factors(x - first["origin"], radial)[0], factors(first["vectors"], radial)[1]
    step = max(32, _BLOCK_CELLS // max(len(right), 1))
    step = max(min(step, _MOST_DECISIONS // max(biases.size, 1)), 1)

    def block(start: int) -> T:
        rows = slice(start, start + step)
        base = right @ left[rows].T
        values = np.empty((len(states), machines, base.shape[1]))
        for kernel, places in groups.items():
            used, matrix = weights[kernel]
            values[places] = (matrix @ kernel.finish(base[used])).reshape(
                len(places), machines, base.shape[1]
            )
        return use(rows, values.transpose(0, 2, 1) + biases)

    return run.map(block, range(0, len(x), step))


def _weights(states: Sequence[Machines]) -> tuple[Array, Array]:
    """The vectors that these states use, and a row of coefficients on them for each machine."""
    supports = [support for state in states for support in state["support"]]
    coefficients = np.concatenate([[], *(own for state in states for own in state["coefficients"])])
    used, columns = np.unique(
        np.concatenate([np.empty(0, np.intp), *supports]), return_inverse=True
    )
    rows = np.repeat(np.arange(len(supports)), [len(support) for support in supports])
    if len(states[0]["present"]) > _MOST_CLASSES_DENSE:
        return used, csr_array((coefficients, (rows, columns)), (len(supports), len(used)))
    matrix = np.zeros((len(supports), len(used)))
    matrix[rows, columns] = coefficients
    return used, matrix
