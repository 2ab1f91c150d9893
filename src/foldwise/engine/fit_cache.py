"""Finished tasks, keyed by all that decides their predictions, so that none is done twice.

They go to the run store if there is one. If not, they outlast only a Ctrl-C, in memory.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from foldwise.data.sample import digest, row_hashes
from foldwise.engine.fitting import Job, score_sets
from foldwise.engine.plan import Task
from foldwise.engine.store import Store
from foldwise.errors import FitError
from foldwise.folds.splits import Split
from foldwise.io.saved import Saved
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.pipeline.recipe import Recipe
from foldwise.process_state import PROCESS
from foldwise.results.candidate import Cell

# SQLite holds at most a gigabyte in one value.
_MOST_RECORD_BYTES = 1 << 27


class FitCache:
    """Only predictions are kept. They are scored again, so a changed metric cannot go stale."""

    def __init__(self, job: Job, store: Store | None) -> None:
        self._job, self._store = job, store
        self._keyed = job.hook is None and job.sample.x.has_matrix
        self._unsaved: list[tuple[Task, list[Cell]]] = []
        self._split_keys: dict[Split, str] = {}

    @property
    def may_know(self) -> bool:
        return self._keyed and bool(self._store or PROCESS.interrupted_fits)

    def recall(self, task: Task) -> Iterator[tuple[list[Recipe], list[Cell]]]:
        """The task's recipes that are done, with their cells, one shared fit at a time."""
        key, wanted = self._key(task), {recipe.key: recipe for recipe in task.recipes}
        for record in (
            self._store.records(key) if self._store else PROCESS.interrupted_fits.get(key, [])
        ):
            places = [i for i, name in enumerate(record["recipes"]) if name in wanted]
            if not places:
                continue
            batches = tuple(Predictions(*arrays).candidates(places) for arrays in record["sets"])
            rows = task.split.held_out, *task.split.also_scored
            truths = [Truth.of(self._job.sample).rows(part) for part in rows]
            with suppress(FitError):
                scores = score_sets(self._job.metrics, truths, batches)
                cells = [Cell(None, record["seconds"], s, batches, i) for i, s in enumerate(scores)]
                yield [wanted.pop(record["recipes"][i]) for i in places], cells

    def record(self, task: Task, cells: list[Cell]) -> None:
        if self._keyed and self._store:
            self._store.add(self._key(task), list(_records(task.recipes, cells)))
        elif self._keyed:
            self._unsaved.append((task, cells))

    def interrupt(self) -> None:
        """Leave what is not in a store for the next run in this process."""
        for task, cells in self._unsaved:
            PROCESS.interrupted_fits.setdefault(self._key(task), []).extend(
                _records(task.recipes, cells)
            )
        self._unsaved.clear()

    @cached_property
    def _job_key(self) -> str:
        job, sample = self._job, self._job.sample
        run = job.run(0, 1, np.zeros(1, np.uint8))
        columns = [column.to_json() for column in sample.x.columns]
        meaning = columns, sample.labels, sample.positive
        wanted = run.scores, run.probabilities, job.out_of_bag
        roles = sample.rows, sample.weights, sample.groups, sample.time
        return digest(row_hashes(sample.x, sample.y), *roles, repr(meaning), repr(wanted))

    def _key(self, task: Task) -> str:
        split, recipe = task.split, task.recipes[0]
        if split not in self._split_keys:
            rows = split.fitted, split.held_out, *split.also_scored
            self._split_keys[split] = digest(*(r if r is None else r.astype("<i8") for r in rows))
        code = [choice.revision for choice in recipe.choices]
        return digest(
            self._job_key, self._split_keys[split], str(task.seed), recipe.sharing_key, *code
        )


def _records(recipes: Sequence[Recipe], cells: Sequence[Cell]) -> Iterator[Saved]:
    """A failure is not kept: it may have come from this machine's memory or time limit."""
    fits: dict[int, list[tuple[Recipe, Cell]]] = {}
    for recipe, cell in zip(recipes, cells, strict=True):
        if not cell.failure:
            fits.setdefault(id(cell.batches), []).append((recipe, cell))
    for pairs in fits.values():
        first = pairs[0][1]
        each = sum(a[0].nbytes for batch in first.batches for a in batch if a is not None)
        step = max(_MOST_RECORD_BYTES // each, 1)
        for start in range(0, len(pairs), step):
            part = slice(start, start + step)
            yield {
                "recipes": [recipe.key for recipe, _ in pairs[part]],
                "seconds": first.seconds,
                "sets": [list(batch.candidates(part)) for batch in first.batches],
            }
