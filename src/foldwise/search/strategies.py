"""What a search is, and the two that know their candidates in advance: grid and random."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

lazy from scipy.stats import qmc

from foldwise.arrays import Settings
from foldwise.engine.engine import Engine
from foldwise.errors import FoldwiseError, whole_number
from foldwise.results.candidate import Candidate
from foldwise.results.results import MOST_CELLS, Results
from foldwise.search.space import Space
from foldwise.seeds import Stream, generator

# How many candidates take their values from one fit, where a model can share it.
PER_FIT = 4
_BATCH = 8


@dataclass(frozen=True)
class Search:
    """A way to propose candidates. Its batches never depend on the number of workers."""

    candidates: int | None = None
    seconds: float | None = None

    name = "grid search"
    # Whether what it proposes depends on earlier results.
    adaptive = False
    on_grid = True

    def __post_init__(self) -> None:
        if self.candidates is not None:
            whole_number("candidates", self.candidates, 1, MOST_CELLS)
        if self.seconds is not None and not 0 < self.seconds < math.inf:
            raise FoldwiseError(f"seconds must be above 0, not {self.seconds!r}.")

    def propose(self, space: Space, results: Results, budget: int) -> Iterator[list[Candidate]]:
        """Batches of one model's candidates, entered in the results but not yet evaluated."""
        yield space.enter_grid(results)

    def evaluate(self, engine: Engine, candidates: Sequence[Candidate]) -> None:
        engine.evaluate(candidates)

    def run(self, spaces: Sequence[Space], engine: Engine) -> None:
        """Take a batch from each model in turn, until they run out or the budget does."""
        deadline = time.monotonic() + (self.seconds or math.inf)
        budgets = _shares(self.candidates or MOST_CELLS, spaces)
        sources = [
            self.propose(s, engine.results, budget)
            for s, budget in zip(spaces, budgets, strict=True)
        ]
        waiting: list[Candidate] = []
        while batch := [candidate for source in sources for candidate in next(source, [])]:
            waiting += batch
            if self.adaptive or self.seconds:
                self.evaluate(engine, waiting)
                waiting = []
            if time.monotonic() > deadline:
                break
        self.evaluate(engine, waiting)


def _shares(budget: int, spaces: Sequence[Space]) -> list[int]:
    """Split a budget evenly. A model with few candidates passes on what it cannot use."""
    sizes = [
        math.prod(
            len(d) if isinstance(d := a.domain, list) else MOST_CELLS for a in s.axes.values()
        )
        for s in spaces
    ]
    shares = [0] * len(spaces)
    for done, i in enumerate(sorted(range(len(spaces)), key=sizes.__getitem__)):
        shares[i] = max(1, min(sizes[i], (budget - sum(shares)) // (len(spaces) - done)))
    return shares


def candidates_per_fit(space: Space, budget: int) -> int:
    """Sharing must leave enough distinct fits to cover the other parameters."""
    shared = any(axis.shared and axis.varies for axis in space.axes.values())
    return min(PER_FIT, max(budget // 6, 1)) if shared else 1


def search_seed(results: Results) -> int:
    return int(generator(results.seed, Stream.SEARCH).integers(2**31))


@dataclass(frozen=True)
class Random(Search):
    name = "space-filling random search"
    on_grid = False

    def propose(self, space: Space, results: Results, budget: int) -> Iterator[list[Candidate]]:
        found: set[int] = set()
        batch, misses = [], 0
        for params in _points(space, candidates_per_fit(space, budget), search_seed(results)):
            candidate = space.enter(results, params)
            misses = misses + 1 if candidate.id in found else 0
            if not misses:
                found.add(candidate.id)
                batch.append(candidate)
            finished = len(found) == budget or misses > 100 + 10 * len(found)
            if finished or len(batch) == _BATCH:
                yield batch
                batch = []
            if finished:
                return


def _points(space: Space, per_fit: int, seed: int) -> Iterator[Settings]:
    """Scrambled Sobol points. What cannot be shared stays the same for `per_fit` of them."""
    slow, fast = (qmc.Sobol(max(len(space.axes), 1), seed=seed + i) for i in range(2))
    while True:
        held = slow.random(1)[0]
        for _ in range(per_fit):
            moving = fast.random(1)[0] if per_fit > 1 else held
            shares = zip(space.axes.items(), held, moving, strict=False)
            yield {name: axis.at(float(b if axis.shared else a)) for (name, axis), a, b in shares}


def grid() -> Search:
    """Every combination of the values given. A span becomes five evenly spaced values."""
    return Search()


def random(candidates: int | None = None, seconds: float | None = None) -> Search:
    """Candidates spread evenly over the spans and grids, by a Sobol sequence.

    Args:
        candidates: How many to try, over all models. With neither budget, 30.
        seconds: Stop after this long, once a candidate has finished. Such a study cannot be
            reproduced.
    """
    return Random(30 if candidates is None and seconds is None else candidates, seconds)
