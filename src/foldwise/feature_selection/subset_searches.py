"""Ways to look for the best subset of each size. They know nothing of what makes one good."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import FoldwiseError
from foldwise.feature_selection.criteria import Criterion, Explained, Subset

type SearchName = Literal["forward", "backward", "exhaustive", "genetic", "annealing"]
MOST_RESAMPLED, MOST_BRANCHES = 20_000, 100_000
_POPULATION, _ELITE, _CHAINS = 40, 4, 8


class ScoredSubset(NamedTuple):
    merit: float
    columns: Subset


class _Branch(NamedTuple):
    """The subsets that have all of `fixed` and any of `free`. None explains over `ceiling`."""

    fixed: Subset
    free: Subset
    ceiling: float


class SearchState:
    """The subsets that have been scored, and the best of each size that may be picked."""

    def __init__(
        self, criterion: Criterion, columns: int, sizes: Sequence[int], budget: int, seed: int
    ) -> None:
        self.criterion = criterion
        self.columns = columns
        self.sizes = sizes
        self.budget = budget
        self.rng = np.random.default_rng(seed)
        self.best: dict[int, ScoredSubset] = dict.fromkeys(sizes, ScoredSubset(-math.inf, ()))
        self._known: dict[Subset, float] = {}

    @property
    def winner(self) -> ScoredSubset:
        """A tie goes to the smaller."""
        return max(self.best.values(), key=lambda entry: entry.merit)

    def score(self, subsets: Iterable[Iterable[int]], remember: bool = True) -> Array:
        ordered = [tuple(sorted(subset)) for subset in subsets]
        known = self._known if remember else {}
        if new := [subset for subset in dict.fromkeys(ordered) if subset not in known]:
            for subset, merit in zip(new, self.criterion.merits(new).tolist(), strict=True):
                known[subset] = merit
                if len(subset) in self.best and merit > self.best[len(subset)].merit:
                    self.best[len(subset)] = ScoredSubset(merit, subset)
        return np.array([known[subset] for subset in ordered])

    def best_of(self, subsets: list[set[int]]) -> set[int]:
        return subsets[int(self.score(subsets).argmax())]

    def allowed(self, subset: set[int]) -> set[int]:
        """The subset, with random columns added or dropped to reach the nearest allowed size."""
        size = min(self.sizes, key=lambda size: abs(size - len(subset)))
        if size == len(subset):
            return subset
        order = sorted(self.rng.permutation(self.columns).tolist(), key=lambda j: j not in subset)
        return set(order[:size])

    def at_random(self, count: int) -> list[set[int]]:
        sizes = self.rng.choice(self.sizes, count)
        return [set(self.rng.permutation(self.columns)[:size].tolist()) for size in sizes]

    def nudged(self, subset: set[int]) -> set[int]:
        """With a column added, dropped or swapped."""
        move, joining = self.rng.integers(3), int(self.rng.integers(self.columns))
        leaving = {sorted(subset)[self.rng.integers(len(subset))]} if move and subset else set()
        return self.allowed(subset - leaving | ({joining} if move < 2 else set()))


def forward(state: SearchState) -> None:
    chosen: set[int] = set()
    while len(chosen) < max(state.sizes):
        chosen = state.best_of([chosen | {j} for j in range(state.columns) if j not in chosen])


def backward(state: SearchState) -> None:
    chosen = state.best_of([set(range(state.columns))])
    while len(chosen) > min(state.sizes):
        chosen = state.best_of([chosen - {j} for j in sorted(chosen)])


def exhaustive(state: SearchState) -> None:
    if isinstance(state.criterion, Explained):
        return _branch_and_bound(state, state.criterion)
    if (count := sum(math.comb(state.columns, size) for size in state.sizes)) > MOST_RESAMPLED:
        raise FoldwiseError(
            f"There are {count:,} subsets to resample, and the limit is {MOST_RESAMPLED:,}. "
            'Use smaller sizes, screen=, criterion="bic", or another search.'
        )
    state.score(s for size in state.sizes for s in combinations(range(state.columns), size))
    return None


def _branch_and_bound(state: SearchState, criterion: Explained) -> None:
    """No subset explains more than a set that holds it, so most need never be looked at."""
    forward(state)
    everything, sizes = tuple(range(state.columns)), np.array(state.sizes)
    without = criterion.merits([everything[:j] + everything[j + 1 :] for j in everything])
    waiting = [_Branch(fixed=(), free=tuple(np.argsort(without).tolist()), ceiling=1.0)]

    def promising(ceiling: float, least: int, most: int) -> bool:
        within = sizes[(sizes >= least) & (sizes <= most)]
        return bool(
            (
                criterion.merit(ceiling, within) > np.array([state.best[s].merit for s in within])
            ).any()
        )

    def worth_opening(branch: _Branch) -> bool:
        size = len(branch.fixed)
        return promising(branch.ceiling, size + 1, size + len(branch.free))

    for _ in range(MOST_BRANCHES):
        while waiting and not worth_opening(waiting[-1]):
            waiting.pop()
        if not waiting:
            return
        fixed, free, ceiling = waiting.pop()
        if promising(ceiling, len(fixed) + 1, len(fixed) + 1):
            state.score(((*fixed, j) for j in free), remember=False)
        if len(fixed) + 1 < sizes[-1]:
            branches = []
            for i, below in enumerate(criterion.ceilings(fixed, free)[:-1]):
                if not promising(below, len(fixed) + 2, len(fixed) + len(free) - i):
                    break
                branches.append(_Branch((*fixed, free[i]), free[i + 1 :], below))
            waiting += branches[::-1]
    raise FoldwiseError(
        f"The exhaustive search passed its limit of {MOST_BRANCHES:,} branches. "
        "Use smaller sizes, screen=, or another search."
    )


def genetic(state: SearchState) -> None:
    """Tournaments, uniform crossover and mutation. The best few always survive."""
    rng, population = state.rng, state.at_random(_POPULATION)
    for _ in range(max(state.budget // _POPULATION, 1)):
        ranked = [population[i] for i in np.argsort(-state.score(population), kind="stable")]
        population = ranked[:_ELITE]
        for mother, father in rng.integers(_POPULATION, size=(_POPULATION - _ELITE, 2, 3)).min(2):
            a, b = ranked[mother], ranked[father]
            population.append(
                state.nudged(a & b | {j for j in sorted(a ^ b) if rng.random() < 0.5})
            )
    _climb(state)


def annealing(state: SearchState) -> None:
    """Several chains step together.

    The heat starts at a typical step's cost, and falls 100-fold.
    """
    chains = state.at_random(_CHAINS)
    steps = max(state.budget // _CHAINS, 1)
    heat = 0.0
    for step in range(steps):
        moves = [state.nudged(chain) for chain in chains]
        with np.errstate(invalid="ignore"):
            gains = np.nan_to_num(state.score(moves) - state.score(chains))
        heat = heat or float(np.median(np.abs(gains).clip(max=1e100)))
        bars = heat * 0.01 ** (step / steps) * np.log1p(-state.rng.random(_CHAINS))
        chains = [
            new if ok else old for old, new, ok in zip(chains, moves, gains >= bars, strict=True)
        ]
    _climb(state)


def _climb(state: SearchState) -> None:
    """End where no single column's coming or going would help."""
    reached = None
    while state.winner != reached:
        reached = state.winner
        state.score(state.allowed(set(reached.columns) ^ {j}) for j in range(state.columns))


SEARCHES: dict[str, Callable[[SearchState], None]] = {
    search.__name__: search for search in (forward, backward, exhaustive, genetic, annealing)
}
