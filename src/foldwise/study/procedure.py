"""Everything that leads from rows to a winner: folds, spaces, search and widening."""

from dataclasses import dataclass
from typing import Any

from foldwise.components import Spec
from foldwise.data.sample import Sample
from foldwise.engine.engine import Engine, Progress
from foldwise.engine.fitting import Job
from foldwise.engine.trials import Trials
from foldwise.errors import FoldwiseError
from foldwise.metrics.metric import Metric
from foldwise.search import Search
from foldwise.search.space import Space
from foldwise.search.widening import Edge, widen
from foldwise.study import arguments, resampling
from foldwise.study.arguments import Entry


@dataclass(frozen=True)
class Tuned:
    """What a procedure found on one sample."""

    trials: Trials
    search: Search
    edges: list[Edge]
    notes: list[str]

    @property
    def adaptive(self) -> bool:
        """Whether the scores had a say in which candidates were tried."""
        return (
            self.search.adaptive or bool(self.trials.dropped) or any(e.widened for e in self.edges)
        )


@dataclass(frozen=True)
class Procedure:
    """The arguments of `tune`. Nested resampling runs all of it again inside each outer split."""

    entries: list[Entry]
    steps: list[Spec]
    metrics: list[Metric]
    folds: Any
    search: Any
    widen: bool | None
    seed: int
    workers: Any

    def run(self, sample: Sample, progress: Progress | None = None) -> Tuned:
        resamples, notes = resampling.draw(self.folds, sample, self.metrics, self.seed)
        spaces = [self._space(entry, sample) for entry in self.entries]
        search = arguments.as_search(self.search, spaces)
        if self.widen and not search.on_grid:
            raise FoldwiseError(f"Only a grid can be widened, not {search.name}. Give wider spans.")
        if resamples.out_of_bag:
            resampling.check_out_of_bag(spaces)
        job = Job(sample, tuple(self.metrics), out_of_bag=resamples.out_of_bag)
        trials = Trials(Engine(job, resamples, self.seed, self.workers, progress))
        search.run(spaces, trials)
        if not trials.finished():
            causes = dict.fromkeys(
                f"{c.model}: {trials.outcome(c).failure}" for c in trials.candidates
            )
            raise FoldwiseError("Every candidate failed. " + " ".join(list(causes)[:3]))
        edges = (
            widen(spaces, trials, search, self.widen)
            if search.on_grid and not search.seconds
            else []
        )
        trials.engine.progress = None
        return Tuned(trials, search, edges, notes)

    def _space(self, entry: Entry, sample: Sample) -> Space:
        entry.family.accept(sample)
        spec = entry.family(**entry.family.default_space(sample)) if entry.by_name else entry.spec
        return Space(entry.label, spec, self.steps, default=entry.by_name)
