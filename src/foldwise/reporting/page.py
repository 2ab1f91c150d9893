"""`fw.report`: the answer first, then its reasons and its limits, and the record last."""

from collections.abc import Iterator, Sequence

from foldwise.display.document import Heading, Result
from foldwise.errors import FoldwiseError
from foldwise.evaluation.evaluation import Evaluation
from foldwise.evaluation.subgroups import Subgroups
from foldwise.inspection.effects import Effects
from foldwise.inspection.importance import Importance
from foldwise.io.replacing import FilePath, check_destination, replacing
from foldwise.reporting import drivers, mistakes, record, sections
from foldwise.reporting.layout import Part, Section, render
from foldwise.reporting.outcomes import Answer, model_of, outcome
from foldwise.reporting.record import Command
from foldwise.reporting.story import Story, evaluations, first
from foldwise.study.correction import StudyEstimate

type Reportable = Result | StudyEstimate | None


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
    if strange := [one for one in results if not isinstance(one, Reportable.__value__)]:
        raise FoldwiseError(
            f"Cannot report a {type(strange[0]).__name__}. Give foldwise's results."
        )
    if all(result is None for result in results):
        raise FoldwiseError("There is nothing to report. Give a study, or any other result.")
    write(path, with_drivers(results), title=title)


def with_drivers(results: Sequence[Reportable]) -> list[Reportable]:
    """The results, and whichever of importance and effects they lack and their study can give."""
    story = Story.among(results)
    if story is None or not story.has_table:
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
    story = Story.among(results)
    judged = story.judged if story else next(iter(evaluations(results)), None)
    body = [section for section in _sections(results, story, judged, command) if section.parts]
    page = render(
        title=title or _title(story, judged) or body[0].title,
        answer=story.answer() if story else _answer(judged),
        sections=body,
    )
    with replacing(path) as stream:
        stream.write(page.encode(errors="replace"))


def _sections(
    results: Sequence[Reportable],
    story: Story | None,
    judged: Evaluation | None,
    command: Command | None,
) -> Iterator[Section]:
    """In the order in which a reader asks. Some may be empty."""
    ranking, effects = first(results, Importance), first(results, Effects)
    subgroups = [one for one in results if isinstance(one, Subgroups) and one.whole is judged]
    placed: list[Reportable] = [judged, ranking, effects, *subgroups]
    placed += [story.study, story.comparison, story.model] if story else []

    driving = drivers.of_importance(ranking) if ranking else []
    driving += drivers.of_effects(effects) if effects else []
    driving += drivers.of_words(story.model) if story and story.model else []
    yield Section("What drives the predictions", driving)
    if judged is not None:
        wrong = mistakes.of(judged)
        if story and story.model and story.has_table:
            wrong += mistakes.ranges(story.model, story.study.data)
        wrong += [part for one in subgroups for part in mistakes.of_subgroups(one)]
        yield Section("Where the model is wrong", wrong)
    if story is not None:
        yield Section("How the data was used", record.use_of_data(story, command))
    for result in results:
        if isinstance(result, Result) and not any(result is known for known in placed):
            yield sections.of(result)
    if story is not None:
        yield Section("How the model was chosen", record.choice(story))
    yield Section("The figures in full", _in_full(story, judged, ranking))
    if story is not None:
        yield Section("Methods", [record.methods(story, ranking)])
    yield Section("To run it again", record.repetition(story, command))


def _in_full(
    story: Story | None, judged: Evaluation | None, ranking: Importance | None
) -> list[Part]:
    parts: list[Part] = []
    if judged is not None:
        parts += [Heading("Scores"), *sections.scores_of(judged)]
    if ranking is not None:
        parts += [Heading("Importance"), *ranking.blocks()]
    # An ensemble's details are its members, which are shown with the choice.
    if story and story.model and not story.candidate.recipe.members:
        parts += [Heading("The model"), *story.model.blocks()]
    return parts


def _title(story: Story | None, judged: Evaluation | None) -> str | None:
    if story is not None:
        return f"Predicting {story.study.data.target}"
    if judged is None:
        return None
    model = model_of(judged)
    return f"Predicting {model.schema.target.name}" if model else "How good the predictions are"


def _answer(evaluation: Evaluation | None) -> Answer | None:
    if evaluation is None:
        return None
    found = outcome(evaluation)
    cautions = [*evaluation.notes, *found.cautions]
    return found._replace(sentences=[" ".join(found.sentences)], cautions=cautions)
