"""Fit and apply the machines of several settings, sharing distances, kernel rows and solutions."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from foldwise.arrays import Array, Settings, State
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.models.svm.cost_path import Ladder
from foldwise.models.svm.kernels import Kernel, Products, factors
from foldwise.models.svm.pairs import class_pairs

_BLOCK_CELLS = 1 << 18


def kernel_of(setting: Settings, columns: int) -> Kernel:
    return Kernel(setting["kernel"], setting["gamma"] or 1 / columns, setting["degree"])


def _problems(
    sample: Sample, present: Array, y: Array
) -> Iterator[tuple[Array, Array, Array, Array]]:
    """For each machine: its rows, their targets, and their bounds at cost 1."""
    weights = sample.row_weights
    if not sample.classes:
        yield np.arange(len(sample)), y, -weights, weights
    for first, second in class_pairs(present):
        rows = np.flatnonzero((sample.y == first) | (sample.y == second))
        signs = np.where(sample.y[rows] == first, 1.0, -1.0)
        yield (
            rows,
            signs,
            np.minimum(signs, 0) * weights[rows],
            np.maximum(signs, 0) * weights[rows],
        )


def fit_machines(
    sample: Sample, settings: Sequence[Settings], present: Array, run: Run
) -> list[State]:
    """A state for each setting. They have one kind of kernel, and share their support vectors."""
    x, radial = sample.x.values, settings[0]["kernel"] == "radial"
    origin = x.mean(0) if radial else np.zeros(x.shape[1])
    x, scaled = x - origin, not sample.classes and settings[0]["scale"] and len(sample) > 1
    centre, spread = 0.0, 1.0
    if scaled:
        centre = float(np.average(sample.y, weights=sample.weights))
        variance = sample.row_weights @ (sample.y - centre) ** 2 / (len(sample) - 1)
        spread = float(np.sqrt(variance)) or 1.0
    keys = [
        (kernel_of(s, x.shape[1]), 0.0 if sample.classes else s["epsilon"], s["cost"])
        for s in settings
    ]
    solutions: dict[object, list[tuple[Array, Array, float]]] = {key: [] for key in keys}
    for rows, target, low, high in _problems(sample, present, (sample.y - centre) / spread):
        ladder = Ladder(Products(x[rows], radial, len({key[0] for key in keys})), run)
        for kernel, same_kernel in groupby(sorted(set(keys)), lambda key: key[0]):
            ladder.use(kernel)
            for epsilon, rungs in groupby(same_kernel, lambda key: key[1]):
                costs = [key[2] for key in rungs]
                for cost, (b, bias) in zip(
                    costs, ladder.climb(target, low, high, epsilon, costs), strict=True
                ):
                    solutions[kernel, epsilon, cost].append((rows[b != 0], b[b != 0], bias))
    used = np.zeros(len(x), bool)
    for rows, _, _ in (machine for machines in solutions.values() for machine in machines):
        used[rows] = True
    place = np.cumsum(used) - 1
    common = {
        "vectors": x[used],
        "origin": origin,
        "centre": centre,
        "spread": spread,
        "classes": sample.classes,
        "present": present,
    }
    return [
        {
            **common,
            "kernel": list(key[0]),
            "support": [place[rows] for rows, _, _ in solutions[key]],
            "coefficients": [b for _, b, _ in solutions[key]],
            "biases": np.array([bias for _, _, bias in solutions[key]]),
        }
        for key in keys
    ]


def decide(states: Sequence[State], x: Array, run: Run) -> Array:
    """Decision values: states by rows by machines."""
    first, radial = states[0], states[0]["kernel"][0] == "radial"
    machines, groups = len(first["biases"]), dict[Kernel, list[int]]()
    for i, state in enumerate(states):
        groups.setdefault(Kernel(*state["kernel"]), []).append(i)
    weights = {kernel: _weights([states[i] for i in places]) for kernel, places in groups.items()}
    left, right = factors(x - first["origin"], radial)[0], factors(first["vectors"], radial)[1]
    step = max(32, _BLOCK_CELLS // max(len(right), 1))

    def block(start: int) -> Array:
        base = right @ left[start : start + step].T
        values = np.empty((len(states), machines, base.shape[1]))
        for kernel, places in groups.items():
            used, matrix = weights[kernel]
            values[places] = (matrix @ kernel.finish(base[used])).reshape(
                len(places), machines, base.shape[1]
            )
        return values.transpose(0, 2, 1)

    values = np.concatenate(run.map(block, range(0, len(x), step)), axis=1)
    return values + np.array([state["biases"] for state in states])[:, None]


def _weights(states: Sequence[State]) -> tuple[Array, Array]:
    """The vectors that these states use, and a row of coefficients on them for each machine."""
    pairs = [
        pair
        for state in states
        for pair in zip(state["support"], state["coefficients"], strict=True)
    ]
    matrix = np.zeros((len(pairs), len(states[0]["vectors"])))
    for row, (support, coefficients) in zip(matrix, pairs, strict=True):
        row[support] = coefficients
    used = np.flatnonzero(matrix.any(0))
    return used, matrix[:, used]
