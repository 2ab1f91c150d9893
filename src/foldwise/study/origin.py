"""The calls that made a study, for its report."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from types import ModuleType

import foldwise.models
import foldwise.steps
from foldwise.calls import Code, call, given, unwritten
from foldwise.components import Span, Spec
from foldwise.data.dataset import Dataset
from foldwise.folds.schemes import Scheme
from foldwise.models.family import Family
from foldwise.search import Search
from foldwise.steps.step import Step
from foldwise.study.arguments import Entry
from foldwise.study.procedure import Procedure


@dataclass(frozen=True)
class Origin:
    """Python for the training rows and for the study, and how any test set was split off."""

    rows: str
    study: str
    test_share: float | None
    split_seed: int | None


def origin_of(data: Dataset, procedure: Procedure) -> Origin:
    """What cannot change a result, such as `workers`, is left out."""
    folds, search = procedure.folds, procedure.search
    is_automatic = not procedure.entries
    options = given(
        folds=_scheme(folds) if isinstance(folds, Scheme) else folds,
        metric=[m.name if m.builtin else unwritten(f"your {m.name}") for m in procedure.metrics],
        steps=[_spec(step, foldwise.steps) for step in procedure.steps] or None,
        search=_search(search) if isinstance(search, Search) else search,
        ensemble=None if procedure.ensemble == is_automatic else procedure.ensemble,
        seconds=procedure.seconds,
        widen=procedure.widen,
        seed=procedure.seed,
        timeout=procedure.timeout,
    )
    models = "auto" if is_automatic else _models(procedure.entries)
    share, seed = data.split_by or (None, None)
    return Origin(data.call, call("fw.tune", models, Code("train"), **options), share, seed)


def _scheme(scheme: Scheme) -> Code:
    return Code(scheme.call or unwritten(scheme.name))


def _search(search: Search) -> Code:
    name = "grid" if type(search) is Search else type(search).__name__.lower()
    return call(f"fw.search.{name}", **given(**asdict(search)))


def _models(entries: Sequence[Entry]) -> object:
    models = {
        entry.label: entry.family.name if entry.by_name else _spec(entry.spec, foldwise.models)
        for entry in entries
    }
    is_renamed = any(entry.label != entry.family.name for entry in entries)
    return models if is_renamed else list(models.values())


def _spec(spec: Spec[Family] | Spec[Step], home: ModuleType) -> Code:
    name = spec.component.name
    is_ours = getattr(home, name, None) is spec.component
    maker = f"{home.__name__.replace('foldwise', 'fw')}.{name}" if is_ours else f"<your {name}>"
    return call(maker, **{parameter: _value(value) for parameter, value in spec.values.items()})


def _value(value: object) -> object:
    if isinstance(value, Span):
        return call("fw.span", value.low, value.high, log=value.log)
    return value
