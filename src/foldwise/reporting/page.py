"""`fw.report`: the answer first, then its reasons and its limits, and the record last."""

from collections.abc import Sequence

from foldwise.data.table import Absent
from foldwise.display.document import Heading, Result
from foldwise.errors import FoldwiseError
from foldwise.evaluation.evaluation import Evaluation
from foldwise.inspection.effects import Effects
from foldwise.inspection.importance import Importance
from foldwise.io.replacing import FilePath, check_destination, replacing
from foldwise.reporting import drivers, mistakes, record, sections
from foldwise.reporting.layout import Part, Section, render
from foldwise.reporting.outcomes import Answer, model_of, outcome
from foldwise.reporting.record import Command
from foldwise.reporting.story import Story, first
from foldwise.study.correction import StudyEstimate

Reportable = Result | StudyEstimate | None


def report(path: FilePath, *results: Reportable, title: str | None = None) -> None:
    """Write results as one HTML file that works offline.

    The first study gives the opening answer. Unless you pass your own, it gets its estimate and its
    comparison; and if it has its table, importance and the effects of the leading columns.

    Args:
        path: The file to write.
        *results: Any results.
        title: By default, it names the target.

    Examples:
        >>> import tempfile
        >>> train, test = fw.Dataset("data/mtcars.csv", "mpg", features=["wt"]).split()
        >>> study = fw.tune("linear", train, folds=4)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fw.report(f"{folder}/cars.html", study, study.fit().evaluate(test))
    """
    check_destination(path)
    if strange := [one for one in results if not isinstance(one, Reportable)]:
        raise FoldwiseError(
            f"Cannot report a {type(strange[0]).__name__}. Give foldwise's results."
        )
    if all(result is None for result in results):
        raise FoldwiseError("There is nothing to report. Give a study, or any other result.")
    write(path, with_drivers(results), title=title)


def with_drivers(results: Sequence[Reportable]) -> list[Reportable]:
    """The results, and whichever of importance and effects they lack and their study can give."""
    story = Story.among(results)
    if story is None or isinstance(story.study.data.sample.x, Absent):
        return list(results)
    found: list[Reportable] = [story.estimate, story.comparison]
    if (ranking := first(results, Importance)) is None:
        found.append(ranking := drivers.find_importance(story))
    if ranking is not None and first(results, Effects) is None:
        model = story.model or story.study.fit(story.candidate)
        found += [model, drivers.find_effects(model, story.study.data, ranking)]
    return [*results, *found]


def write(
    path: FilePath,
    results: Sequence[Reportable],
    *,
    title: str | None = None,
    command: Command | None = None,
) -> None:
    """Write these results, and no others."""
    story, ranking, effects = (
        Story.among(results),
        first(results, Importance),
        first(results, Effects),
    )
    judged = story.judged if story else first(results, Evaluation)
    placed = [judged, ranking, effects]
    body, in_full = list[Section](), list[Part]()
    driving = drivers.of_importance(ranking) if ranking else []
    driving += drivers.of_effects(effects) if effects else []
    body.append(Section("What drives the predictions", driving))
    if judged is not None:
        body.append(Section("Where the model is wrong", mistakes.of(judged)))
        in_full += [Heading("Scores"), *sections.scores_of(judged)]
    if ranking is not None:
        in_full += [Heading("Importance"), *ranking.blocks()]
    if story is not None:
        body.append(Section("How the data was used", record.use_of_data(story, command)))
        placed += [story.study, story.comparison, story.model]
        # An ensemble's details are its members, which are shown with the choice.
        if story.model is not None and not story.candidate.recipe.members:
            in_full += [Heading("The model"), *story.model.blocks()]
    others = (one for one in results if isinstance(one, Result))
    body += [sections.of(one) for one in others if not any(one is known for known in placed)]
    if story is not None:
        body.append(Section("How the model was chosen", record.choice(story)))
    body.append(Section("The figures in full", in_full))
    if story is not None:
        body.append(Section("Methods", [record.methods(story, ranking)]))
    body.append(Section("To run it again", record.repetition(story, command)))
    body = [section for section in body if section.parts]
    page = render(
        title=title or _title(story, judged) or body[0].title,
        answer=story.answer() if story else judged and _answer(judged),
        sections=body,
    )
    with replacing(path) as stream:
        stream.write(page.encode(errors="replace"))


def _title(story: Story | None, judged: Evaluation | None) -> str | None:
    if story is not None:
        return f"Predicting {story.study.data.target}"
    if judged is None:
        return None
    model = model_of(judged)
    return f"Predicting {model.schema.target.name}" if model else "How good the predictions are"


def _answer(evaluation: Evaluation) -> Answer:
    found = outcome(evaluation)
    cautions = [*evaluation.notes, *found.cautions]
    return found._replace(sentences=[" ".join(found.sentences)], cautions=cautions)
