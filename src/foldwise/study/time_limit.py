"""What `seconds=` sets aside, and how a study ends when they run out."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from foldwise.data.sample import Sample
from foldwise.engine.clock import Clock, OutOfTime
from foldwise.engine.engine import Engine
from foldwise.errors import FoldwiseError
from foldwise.models import elastic_net
from foldwise.pipeline.recipe import Recipe
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results
from foldwise.steps.subsampling import subsample
from foldwise.study.preparation import steps_for

# A final model goes over the table for its ranges and fingerprints, whatever it fitted.
_OVERHEAD_FOR_A_CELL = 1e-8
_LINEAR_FOR_A_CELL = 2e-8
_CELLS_FOR_A_LINEAR_FIT = 100_000
_NOTABLE_SECONDS = 0.5


def overhead(sample: Sample) -> float:
    return _OVERHEAD_FOR_A_CELL * _cells(sample)


def for_a_linear_fit(sample: Sample) -> float:
    """The seconds to fit on a sample of the rows, and to predict them all."""
    return _LINEAR_FOR_A_CELL * _cells(sample)


def conclude(engine: Engine) -> list[str]:
    """Withdraw what had no time, see that there is an answer, and say what was done."""
    clock, results = engine.clock, engine.results
    if clock is None:
        return []
    left_out = results.withdraw_left_out()
    notes = [_left_out(left_out, results)] if left_out else []
    if left_out and not results.finished():
        _fit_linear(engine, clock)
        notes.append("No model ended in time, so the answer is a linear fit.")
    if clock.compiling > _NOTABLE_SECONDS:
        notes.append(f"Compiling took {clock.compiling:.0f} s, which the limit does not count.")
    return notes


def _fit_linear(engine: Engine, clock: Clock) -> None:
    sample = engine.results.sample
    rows = max(_CELLS_FOR_A_LINEAR_FIT // len(sample.x.columns), 200)
    steps, params = steps_for("linear", sample), {}
    if rows < len(sample):
        steps, params = (subsample.choose(rows=rows), *steps), {"subsample.rows": rows}
    linear = engine.results.add(elastic_net.name, params, Recipe(elastic_net.choose(), steps))
    engine.timetable = None
    clock.allow_grace(for_a_linear_fit(sample))
    with suppress(OutOfTime):
        engine.evaluate([linear])
    if engine.results.withdraw_left_out():
        raise FoldwiseError(
            f"Not even a linear fit on a sample of the rows ended within {clock.seconds:.3g} s. "
            "Allow more seconds."
        )


def _left_out(candidates: Sequence[Candidate], results: Results) -> str:
    tried = {candidate.model for candidate in results.candidates}
    parts = [
        f"{count:,} more of {model}" if model in tried else model
        for model, count in Counter(candidate.model for candidate in candidates).items()
    ]
    return f"Left out for lack of time: {'; '.join(parts)}."


def _cells(sample: Sample) -> int:
    return len(sample) * len(sample.x.columns)
