"""Racing: score candidates a few splits at a time, and drop those that cannot usefully win."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.special import stdtrit

from foldwise.arrays import Array
from foldwise.engine.engine import Engine
from foldwise.engine.timetable import cheapest_first
from foldwise.errors import FoldwiseError, whole_number
from foldwise.folds.splits import Split
from foldwise.metrics.sums import magnitude
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results
from foldwise.search.rules import NEGLIGIBLE, simplest_first
from foldwise.search.space import Space
from foldwise.search.strategies import Random, Search
from foldwise.seeds import Stream, generator

# With few splits a candidate's own spread is a poor guide, so it borrows this many from the rest.
_BORROWED_SPLITS = 4


@dataclass(frozen=True)
class Race(Search):
    min_splits: int = 2
    alpha: float = 0.05

    name = "racing"

    @property
    def on_grid(self) -> bool:  # type: ignore[override]
        return self.candidates is None

    def propose(self, space: Space, results: Results, budget: int) -> Iterator[list[Candidate]]:
        return (Search() if self.on_grid else Random()).propose(space, results, budget)

    def evaluate(self, engine: Engine, candidates: Sequence[Candidate]) -> None:
        """Each model races on its own, so that its best is left to compare with the others'."""
        results = engine.results
        stages = stages_of(results)
        models = dict.fromkeys(c.model for c in candidates)
        if engine.timetable and candidates:
            # A race that time cuts short has no finisher, so they go one at a time, each with one.
            cheapest, *_ = cheapest_first(results, candidates)
            own = [c for c in candidates if c.model == cheapest[0].model]
            if len(models) > 1:
                self.evaluate(engine, own)
                return self.evaluate(engine, [c for c in candidates if c not in own])
            engine.evaluate(cheapest)
        # Newcomers, as from widening, race against those that have already finished.
        field = [c for c in results.candidates if c.model in models and c.id not in results.dropped]
        merits: dict[int, list[float]] = {candidate.id: [] for candidate in field}
        for done, stage in enumerate(stages, 1):
            engine.evaluate(field, stage)
            field = [candidate for candidate in field if results.status(candidate) == "ok"]
            if 0 in results.pooled:
                # Splits in which the metric can be undefined are too thin to judge anyone by.
                results.dropped.clear()
                engine.evaluate([c for c in results.candidates if results.status(c) == "ok"])
                return
            for candidate in field:
                merits[candidate.id].append(_merit(results, candidate, stage))
            for model in models if self.min_splits <= done < len(stages) else ():
                scored = (c for c in field if c.model == model and np.isfinite(merits[c.id]).all())
                rivals = simplest_first(results, scored)
                so_far = _as_blended(results, rivals, np.array([merits[c.id] for c in rivals]))
                beaten = self._beaten(so_far, len(stages), results)
                unfinished = (c for c in rivals if len(results.cells(c)) < len(results.resamples))
                results.dropped |= {c.id for c in unfinished} & {rivals[i].id for i in beaten}
            field = [candidate for candidate in field if candidate.id not in results.dropped]
        # If every survivor of a model failed late, those that it beat get their turn.
        for model in models:
            again = [c for c in results.candidates if c.model == model and c.id in results.dropped]
            if again and not results.finished(model):
                results.dropped -= {candidate.id for candidate in again}
                self.evaluate(engine, again)

    def _beaten(self, merits: Array, stages: int, results: Results) -> list[int]:
        """Those that are unlikely to end more than a trifle ahead of the leader."""
        if len(merits) < 2 or np.isnan(merits).any():
            return []
        merits = merits / magnitude(merits.ravel())
        done, leader = merits.shape[1], int(merits.mean(1).argmax())
        gaps = merits - merits[leader]
        own = gaps.var(1, ddof=1)
        borrowed = min(_BORROWED_SPLITS, len(merits) - 2)
        rivals = [i for i in np.argsort(-gaps.mean(1)) if i != leader]
        typical = own[rivals[: max(len(own) // 3, 4)]].mean()
        freedom = done - 1 + borrowed
        variance = ((done - 1) * own + borrowed * typical) / freedom
        # The goal is the mean over all the stages, and those done are already certain.
        reach = gaps.mean(1) + stdtrit(freedom, 1 - self.alpha) * np.sqrt(
            variance * (1 / done - 1 / stages)
        )
        noise = merits[leader].std(ddof=1) / math.sqrt(min(results.resamples.independent, stages))
        return [int(i) for i in np.flatnonzero(reach <= NEGLIGIBLE * noise) if i != leader]


def stages_of(results: Results) -> list[list[Split]]:
    """One split at a time; but leave-one-out's are too small to judge, and go in ten lots."""
    splits, pooled = results.resamples.splits, results.resamples.is_pooled
    order = np.arange(len(splits))
    if pooled or results.sample.time is not None:
        # Neither the first rows of a file nor the shortest histories stand for the rest.
        order = generator(results.seed, Stream.RACE_ORDER).permutation(order)
    lots = np.array_split(order, min(len(splits), 10 if pooled else 50))
    return [[splits[i] for i in lot] for lot in lots]


def _as_blended(results: Results, rivals: list[Candidate], merits: Array) -> Array:
    """A scheme such as the .632 bootstrap is raced on its own blend, not on held-out scores."""
    if not rivals or results.resamples.apparent is None:
        return merits
    shifts = np.array([results.merit(candidate) for candidate in rivals]) - merits.mean(1)
    return merits + shifts[:, None]


def _merit(results: Results, candidate: Candidate, stage: list[Split]) -> float:
    metric = results.metrics[0]
    if results.resamples.is_pooled:
        truth = results.truth.rows(np.concatenate([split.held_out for split in stage]))
        return float(metric.sign * metric.values(truth, results.predictions([candidate], stage))[0])
    return float(metric.sign * results.outcome(candidate).scores[[s.id for s in stage], 0].mean())


def race(candidates: int | None = None, min_splits: int = 2, alpha: float = 0.05) -> Search:
    """Drop hopeless candidates as the splits come in. It works with any scheme of several splits.

    Args:
        candidates: Race this many space-filling candidates. By default, race the grid.
        min_splits: How many splits every candidate gets.
        alpha: The level of the one-sided test that drops a candidate.
    """
    if not 0 < alpha < 0.5:
        raise FoldwiseError(f"alpha must be between 0 and 0.5, not {alpha!r}.")
    return Race(candidates, None, whole_number("min_splits", min_splits, 2, 10_000), alpha)
