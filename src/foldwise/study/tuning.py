"""`fw.tune`."""

from dataclasses import dataclass, replace
from typing import Any

from foldwise.components import Spec
from foldwise.data.dataset import Dataset
from foldwise.data.sample import Sample
from foldwise.display.progress import progress_bar
from foldwise.engine.engine import Engine, Progress
from foldwise.engine.fitting import Job
from foldwise.engine.trials import Trials
from foldwise.errors import FoldwiseError
from foldwise.folds.schemes import as_scheme
from foldwise.metrics.metric import Metric
from foldwise.search import Search
from foldwise.search.space import Space
from foldwise.search.widening import Edge, widen
from foldwise.study import arguments, resampling
from foldwise.study.arguments import Entry
from foldwise.study.study import Study


@dataclass(frozen=True)
class Tuned:
    """What a procedure found on one sample."""

    trials: Trials
    spaces: list[Space]
    search: Search
    edges: list[Edge]
    notes: list[str]


@dataclass(frozen=True)
class Procedure:
    """Everything that leads from rows to a winner. Nested resampling repeats all of it."""

    entries: list[Entry]
    steps: list[Spec]
    metrics: list[Metric]
    folds: Any
    search: Any
    widen: bool | None
    seed: int
    workers: Any

    def run(self, sample: Sample, progress: Progress | None = None) -> Tuned:
        resamples, notes = resampling.draw(self.folds, sample, self.metrics[0], self.seed)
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
            causes = dict.fromkeys(f"{c.model}: {trials.outcome(c).failure}" for c in trials.candidates)
            raise FoldwiseError("Every candidate failed. " + " ".join(list(causes)[:3]))
        edges = widen(spaces, trials, search, self.widen) if search.on_grid else []
        trials.engine.progress = None
        return Tuned(trials, spaces, search, edges, notes)

    def _space(self, entry: Entry, sample: Sample) -> Space:
        entry.family.accept(sample)
        spec = entry.family(**entry.family.default_space(sample)) if entry.by_name else entry.spec
        return Space(entry.label, spec, self.steps, default=entry.by_name)


def tune(
    models: Any,
    data: Dataset,
    *,
    folds: Any = None,
    metric: Any = None,
    steps: Any = None,
    search: Any = None,
    widen: bool | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: bool | None = None,
) -> Any:
    entries, specs, metrics = arguments.as_entries(models), arguments.as_steps(steps), arguments.as_metrics(metric)
    data = arguments.training_data(data, "tune")
    data = arguments.settle_task(data, [*(e.family for e in entries), *(s.component for s in specs)], metrics)
    metrics = metrics or [arguments.default_metric(data, True)]
    procedure = Procedure(entries, specs, metrics, folds, search, widen, seed, workers)
    with progress_bar(progress) as report:
        return Study(procedure.run(data.sample, report))
