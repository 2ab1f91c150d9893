"""`fw.report`."""

import base64
import io
import warnings
from collections.abc import Sequence
from typing import Any, TypeVar

import jinja2
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.figure import Figure

from foldwise.display.document import Result, as_html
from foldwise.display.naming import described
from foldwise.errors import FoldwiseError
from foldwise.evaluation.evaluation import Evaluation
from foldwise.inspection.importance import Importance
from foldwise.io.replacing import FilePath, check_destination, replacing
from foldwise.reporting import answer, sections
from foldwise.reporting.sections import Plot, Section
from foldwise.study.comparison import Comparison
from foldwise.study.correction import StudyEstimate
from foldwise.study.study import Study
from foldwise.version import __version__

T = TypeVar("T")
_ORDER = (Study, Comparison, Evaluation, Importance)
# Text stays text in the picture, which keeps it small, sharp and quick to draw.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "foldwise", "font.size": 9.5}


def report(
    path: FilePath, *results: Result | StudyEstimate | None, title: str | None = None
) -> None:
    """Write results as one HTML file that works offline.

    Args:
        path: The file to write.
        *results: Any results. The first study gives the opening answer and the methods, and gets
            its default estimate and comparison unless you pass your own.
        title: By default, it names the target.
    """
    check_destination(path)
    given = [result for result in results if result is not None]
    if strange := [r for r in given if not isinstance(r, Result | StudyEstimate)]:
        raise FoldwiseError(
            f"Cannot report a {type(strange[0]).__name__}. Give foldwise's results."
        )
    if not given:
        raise FoldwiseError("There is nothing to report. Give a study, or any other result.")
    study, opening, closing = _first(given, Study), None, []
    if study is not None:
        comparison = _first(given, Comparison)
        if comparison is None:
            comparison = study.compare()
            given.append(comparison)
        estimate = _first(given, StudyEstimate) or _estimate(study, _first(given, Evaluation))
        rest = (
            comparison,
            _first(given, Evaluation),
            _first(given, Importance),
        )
        opening = answer.answer(study, estimate, *rest)
        version = study.versions.get("foldwise", __version__)
        closing = [Section("Methods", [answer.methods(study, estimate, *rest, version)])]
    shown = sorted((r for r in given if isinstance(r, Result)), key=_place)
    body = [
        *(s for result in shown for s in sections.of(result)),
        *closing,
        sections.settings(study),
    ]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("foldwise.reporting", "."), autoescape=True
    )
    templates.filters |= {"blocks": lambda blocks: Markup(as_html(blocks)), "picture": _picture}
    page = templates.get_template("report.html").render(
        title=title or (f"Predicting {study.data.target}" if study else body[0].title),
        subtitle=study and study.data.summary(),
        answer=opening,
        sections=body,
    )
    with replacing(path) as stream:
        stream.write(page.encode(errors="replace"))


def _first(results: Sequence[object], kind: type[T]) -> T | None:
    return next((result for result in results if isinstance(result, kind)), None)


def _estimate(study: Study, test: Evaluation | None) -> StudyEstimate:
    """That of the candidate that was tested, if it is one of the study's, or else the winner's."""
    finished = sorted(study.results.finished(), key=study.results.merit, reverse=True)
    for candidate in (study.best(), *finished):
        if test and test.name == described(candidate.model, candidate.params):
            return study.estimate(candidate=candidate)
    return study.estimate()


def _place(result: Result) -> int:
    return next((i for i, kind in enumerate(_ORDER) if isinstance(result, kind)), len(_ORDER))


def _picture(plot: Plot) -> str:
    """An image's address that holds the image. Within an image, no markup can act on the page."""
    size = 6.2 if plot.wide else 4.7, max(0.9 + 0.21 * plot.rows, 2.2 if plot.wide else 3.4)
    with rc_context(_STYLE), warnings.catch_warnings():
        # The reader's browser draws the letters, with whatever fonts it has.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, image = Figure(size, layout="constrained"), io.BytesIO()
        plot.draw(ax=figure.add_subplot())
        figure.savefig(image, format="svg", dpi=170, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
