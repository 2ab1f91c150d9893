"""Bayesian search, through Optuna's ask and tell."""

from collections.abc import Iterator
from dataclasses import dataclass

lazy from optuna import Study, Trial
lazy from optuna import distributions as kinds
lazy from optuna.distributions import BaseDistribution

from foldwise.errors import FoldwiseError
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results
from foldwise.search.space import Axis, Space
from foldwise.search.strategies import PER_FIT, Search, candidates_per_fit, search_seed


@dataclass(frozen=True)
class Bayes(Search):
    name = "Bayesian search"
    adaptive = True
    on_grid = False

    def propose(self, space: Space, results: Results, budget: int) -> Iterator[list[Candidate]]:
        study = _new_study(search_seed(results))
        domains = {name: _distribution(axis) for name, axis in space.axes.items()}
        per_fit, misses = candidates_per_fit(space, budget), 0
        found: set[int] = set()
        while len(found) < budget and misses < 10:
            asked: list[tuple[Trial, Candidate]] = []
            for i in range(min(PER_FIT // per_fit * per_fit, budget - len(found))):
                if i % per_fit:
                    last = asked[-1][0].params
                    study.enqueue_trial({n: last[n] for n, a in space.axes.items() if not a.shared})
                trial = study.ask(domains)
                params = {n: _value(axis, trial.params[n]) for n, axis in space.axes.items()}
                asked.append((trial, space.enter(results, params)))
            ids = {candidate.id for _, candidate in asked}
            misses, found = 0 if ids - found else misses + 1, found | ids
            yield [candidate for _, candidate in asked]
            for trial, candidate in asked:
                ok = results.status(candidate) == "ok"
                study.tell(trial, results.merit(candidate) if ok else -float("inf"))


def _new_study(seed: int) -> Study:
    try:
        import optuna
    except ImportError:
        raise FoldwiseError(
            'Bayesian search needs Optuna. Install it, or use search="random".'
        ) from None
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=2 * PER_FIT)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    optuna.logging.set_verbosity(verbosity)
    return study


def _distribution(axis: Axis) -> BaseDistribution:
    """A list is searched by place, so that it can hold any values."""
    domain = axis.domain
    if not isinstance(domain, list):
        kind = kinds.IntDistribution if axis.whole else kinds.FloatDistribution
        return kind(domain.low, domain.high, log=domain.log)
    if axis.numbers:
        return kinds.IntDistribution(0, len(domain) - 1)
    return kinds.CategoricalDistribution(list(range(len(domain))))


def _value(axis: Axis, suggested: float) -> object:
    listed = axis.numbers or axis.levels
    return listed[int(suggested)] if isinstance(axis.domain, list) else suggested


def bayes(candidates: int | None = None, seconds: float | None = None) -> Search:
    """Propose each batch from the results so far, with Optuna's tree-structured Parzen estimator.

    Args:
        candidates: How many to try, over all models. With neither budget, 30.
        seconds: Stop after this long, once a candidate has finished. Such a study cannot be
            reproduced.
    """
    return Bayes(30 if candidates is None and seconds is None else candidates, seconds)
