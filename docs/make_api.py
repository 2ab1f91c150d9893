"""Write api.md from the docstrings: `python docs/make_api.py`."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import foldwise as fw
from foldwise.components import Component
from foldwise.evaluation.benefit import DecisionCurve
from foldwise.evaluation.confusion import Confusion
from foldwise.evaluation.evaluation import Evaluation
from foldwise.evaluation.roc import Roc
from foldwise.evaluation.subgroups import Subgroups
from foldwise.explanation.drift import Drift
from foldwise.explanation.reasons import Explanation
from foldwise.feature_selection.elimination import Elimination
from foldwise.inspection.effects import Effects
from foldwise.inspection.importance import Importance
from foldwise.study.agreement import Agreement
from foldwise.study.comparison import Comparison
from foldwise.study.dependence import Dependence
from foldwise.study.learning_curve import LearningCurve

RESULTS = (
    Comparison,
    LearningCurve,
    Agreement,
    Dependence,
    Evaluation,
    Subgroups,
    DecisionCurve,
    Confusion,
    Roc,
    Importance,
    Elimination,
    Explanation,
    Effects,
    Drift,
)
# Public to the other layers, but not to users.
INNER = {
    "attach",
    "blocks",
    "by_name",
    "counted_from",
    "encode",
    "find",
    "identity",
    "outliers",
    "points",
    "restored",
    "with_task",
}


def signature(thing):
    parameters = inspect.signature(thing).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def described(thing):
    """A docstring, with its lists of arguments and attributes as Markdown."""
    text = re.sub(r"\n {8}", " ", inspect.cleandoc(thing.__doc__ or ""))
    return re.sub(r"^    (\**\w+): ", r"- `\1`: ", text.replace("Args:\n", ""), flags=re.M)


def members(kind):
    for name, member in inspect.getmembers_static(kind):
        inner = name in INNER or (kind, name) == (fw.FittedModel, "predictions")
        if name.startswith("_") or inner:
            continue
        if isinstance(member, property | cached_property) and member.__doc__:
            yield f"**`.{name}`** {described(member)}"
        elif inspect.isfunction(member) and member.__doc__:
            yield f"**`.{name}{signature(member)}`** {described(member)}"


def entry(name, thing):
    called = not inspect.isclass(thing) or thing is fw.Dataset
    yield f"### `{name}{signature(thing) if called else ''}`"
    yield described(type(thing) if isinstance(thing, Component) else thing)
    if inspect.isclass(thing):
        yield from members(thing)


def page():
    parts = [
        "# API reference",
        "Written by `python docs/make_api.py` from the docstrings.",
        "## `fw`",
    ]
    things = {name: getattr(fw, name) for name in fw.__all__}
    for name, thing in things.items():
        parts += [] if inspect.ismodule(thing) else entry(name, thing)
    parts += [
        "## Other results",
        *(part for kind in RESULTS for part in entry(kind.__name__, kind)),
    ]
    for module_name, module in things.items():
        if inspect.ismodule(module):
            parts += [f"## `fw.{module_name}`", described(module)]
            for name in module.__all__:
                thing = getattr(module, name)
                if isinstance(thing, fw.metrics.Metric):
                    parts.append(f"**`{name}`** {described(thing)}")
                elif not inspect.isclass(thing):
                    parts += entry(name, thing)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
