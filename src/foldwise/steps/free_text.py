"""Sentences, and categories with many levels, as a few numbers each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self, TypedDict

import numpy as np

from foldwise.arrays import Array, Settings, Sparse
from foldwise.components import Parameter, Run, Spec, Tunable
from foldwise.data.sample import Sample
from foldwise.data.table import Column, Table
from foldwise.data.target import label_names
from foldwise.folds.inner import inner_splits
from foldwise.steps.level_effects import (
    Totals,
    ridge_path,
    shrunken_means,
    spelling_matters,
    unexplained,
)
from foldwise.steps.step import Step, registered
from foldwise.steps.terms import Terms, find_terms, look_up

_INNER_FOLDS = 5
MOST_OUTPUTS = 32
_MOST_TERMS = 300_000
_MOST_COEFFICIENTS = 2_000_000
_WORDS_IN_COMPONENTS = 2000
_TERMS_SHOWN = 15
# The commonest levels also stay a category, so that a model can treat each in its own way.
_COMMON_LEVELS = 24
_ROWS_OF_COMMON_LEVEL = 30


class Vocabulary(TypedDict):
    """A sparse linear model for each output. Keys are sorted."""

    keys: Array
    idf: Array
    idf_of_new: float
    coefficients: Array
    piece_keys: Array
    piece_coefficients: Array


class Components(TypedDict):
    """The directions in which texts differ most, over the commonest words."""

    keys: Array
    loadings: Array


class Levels(TypedDict):
    """What is kept for each level of a label, then for an unknown one, then for a blank."""

    means: Array
    counts: Array
    common: Array


class Reading(TypedDict):
    """How one column becomes numbers. Sentences have `components`, and labels have `levels`."""

    name: str
    vocabulary: Vocabulary
    components: Components | None
    levels: Levels | None
    strongest: list[dict[str, float]]  # for each output, the terms that move it most


class TextState(TypedDict):
    readings: list[Reading]
    outputs: list[str]  # the classes that have a score each; one empty name if there is one score


class Text(Step[TextState]):
    """Turn free text, and categories with many levels, into a few numbers that any model can use.

    Each gets the score of a ridge regression on its words, their pairs and their pieces. Text also
    gets its length and its principal components. A category with over 48 levels also gets each
    level's count and shrunken mean, and only its commonest levels stay a category.

    Scores and means are of what the other columns leave unexplained. A training row's come from
    other rows: those of other groups, or of earlier times, if the data has either.

    Args:
        components: How many principal components each column of text gets.
    """

    name = "text"
    parameters = (Parameter("components", 4, "whole", low=0, high=100, simpler="lower"),)
    libraries = ("scipy.sparse",)
    sees_target = True

    if TYPE_CHECKING:

        def __call__(self, components: Tunable[int] = ...) -> Spec[Self]: ...

    def fit(self, sample: Sample, settings: Settings, run: Run) -> tuple[TextState, Sample]:
        x = sample.x
        spelled = [j for j, column in enumerate(x.columns) if column.spelling]
        if not spelled:
            return TextState(readings=[], outputs=[]), sample
        targets, outputs = _targets(sample)
        learner = _Learner(
            targets=unexplained(sample, targets, np.delete(np.arange(len(x.columns)), spelled)),
            weights=sample.row_weights,
            splits=inner_splits(sample, _INNER_FOLDS, run.seed),
            components=settings["components"],
            run=run,
        )
        readings, blocks = zip(*(learner.read(_Texts.of(x, j)) for j in spelled), strict=True)
        state = TextState(readings=list(readings), outputs=outputs)
        return state, sample.with_x(_assemble(state, x, blocks))

    def transform(self, state: TextState, x: Table) -> Table:
        if not state["readings"]:
            return x
        readings = state["readings"]
        texts = [_Texts.of(x, x.names.index(reading["name"])) for reading in readings]
        return _assemble(state, x, list(map(_numbers, readings, texts, strict=True)))

    def details(self, state: TextState) -> dict[str, object]:
        rows = [
            (reading["name"], output, term, effect)
            for reading in state["readings"]
            for output, terms in zip(state["outputs"], reading["strongest"], strict=True)
            for term, effect in terms.items()
        ]
        names = ("feature", "class", "words", "effect")
        table = dict(zip(names, map(list, zip(*rows, strict=True)), strict=False))
        if len(state["outputs"]) == 1:
            table.pop("class", None)
        return {"words": table} if rows else {}


class _Texts(NamedTuple):
    """The distinct values of a column in some rows."""

    column: Column
    places: Array  # each value's place among the column's levels
    of_row: Array
    terms: Terms

    @classmethod
    def of(cls, x: Table, j: int) -> _Texts:
        if not x.repays_deriving(f"terms of {j}"):
            return cls.of(x.select([j]), 0)
        column = x.columns[j]

        def tokenise(values: Array) -> tuple[Array, Terms]:
            places, of_row = _distinct(column.places(values[:, j]))
            known = len(column.levels)
            texts = [column.levels[place] if place < known else "" for place in places.tolist()]
            return of_row, find_terms(texts)

        # A text's terms depend on no other row, so all the splits share them.
        text_of_row, terms = x.derived(f"terms of {j}", tokenise)
        texts, of_row = _distinct(text_of_row[x.positions])
        places = np.empty(len(texts), np.intp)
        places[of_row] = column.places(x.column(j))
        has_all = len(texts) == terms.counts.shape[0]
        return cls(column, places, of_row, terms if has_all else terms.of_texts(texts))


def _distinct(codes: Array) -> tuple[Array, Array]:
    """`np.unique` with its inverse, for small whole numbers and without a sort."""
    occurs = np.bincount(codes) > 0
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[codes]


def _targets(sample: Sample) -> tuple[Array, list[str]]:
    """Rows by outputs, and their names: the target, or an indicator for each common class."""
    if sample.classes <= 2:
        target = sample.y == sample.positive if sample.classes else sample.y
        return target[:, None].astype(float), [""]
    sizes = np.bincount(sample.y, sample.row_weights, sample.classes)
    classes, names = _largest(sizes, MOST_OUTPUTS), label_names(sample.labels)
    return (sample.y[:, None] == classes).astype(float), [names[k] for k in classes]


class _Bag(NamedTuple):
    """The training texts' terms, weighted by how rare they are among the training rows."""

    terms: Terms
    sizes: Array  # the weight of each text's rows
    frequency: Array  # that of the rows that hold each term
    idf: Array
    idf_of_new: float
    matrix: Sparse

    @classmethod
    def of(cls, terms: Terms, sizes: Array) -> _Bag:
        frequency = sizes @ terms.counts.sign()
        idf_of_new = float(np.log(1 + sizes.sum()) + 1)
        idf = (idf_of_new - np.log1p(frequency)).astype(np.float32)
        return cls(terms, sizes, frequency, idf, idf_of_new, _tf_idf(terms, idf))

    def commonest(self, eligible: Array, most: int) -> Array:
        """The places of some terms, in the order of their keys."""
        places = _largest(self.frequency * eligible, most)
        return places[np.argsort(self.terms.keys[places])]


@dataclass(frozen=True)
class _Learner:
    """What all the columns of one fit learn from."""

    targets: Array
    weights: Array
    splits: list[tuple[Array, Array]]
    components: int
    run: Run

    def read(self, texts: _Texts) -> tuple[Reading, Array]:
        """A column's reading, and the training rows' numbers, in the order of `_numbers`."""
        totals = [Totals.of(texts.of_row, y, self.weights, self.splits) for y in self.targets.T]
        bag = _Bag.of(texts.terms, sizes=np.bincount(texts.of_row, self.weights))
        is_label = texts.column.spelling == "label"
        vocabulary, strongest, scores = self._ridge(bag, totals, is_label)
        reading = Reading(
            name=texts.column.name,
            vocabulary=vocabulary,
            strongest=strongest,
            components=None,
            levels=None,
        )
        if is_label:
            reading["levels"], others = self._levels(texts, totals)
        else:
            reading["components"] = components = self._components(bag)
            others = _described(components, bag.terms, bag.matrix)[texts.of_row]
        return reading, np.column_stack([*(self._cross_fitted(s, texts) for s in scores), others])

    def _ridge(
        self, bag: _Bag, totals: list[Totals], is_label: bool
    ) -> tuple[Vocabulary, list[dict[str, float]], list[Array]]:
        """The model, and for each output its strongest terms and each fit's scores."""
        terms, frequency = bag.terms, bag.frequency
        most = min(_MOST_TERMS, _MOST_COEFFICIENTS // len(totals))
        # A pair that occurs once says nothing that its words do not, and most pairs occur once.
        kept = bag.commonest(terms.is_word | (frequency > 1.5), most)
        kept_pieces = _largest(frequency[kept] @ terms.pieces[kept].sign(), most)
        inputs, pieces = bag.matrix[:, kept], terms.pieces[kept][:, kept_pieces]
        fits = []
        for own in totals:
            idle = is_label and not spelling_matters(own, inputs, pieces)
            fits.append(own.best(() if idle else ridge_path(own, inputs, pieces, self.run)))
        coefficients = inputs.T @ np.column_stack([own.duals[:, -1] for own in fits])
        piece_coefficients = pieces.T @ coefficients
        usual_size = bag.sizes @ inputs / frequency[kept]
        effects = (coefficients + pieces @ piece_coefficients).T * usual_size
        stored = slice(None if coefficients.any() else 0)
        vocabulary = Vocabulary(
            keys=terms.keys[kept][stored],
            idf=bag.idf[kept][stored],
            idf_of_new=bag.idf_of_new,
            coefficients=coefficients[stored],
            piece_keys=terms.piece_keys[kept_pieces][stored],
            piece_coefficients=piece_coefficients[stored],
        )
        strongest = [_strongest(terms, kept, own, frequency[kept]) for own in effects]
        return vocabulary, strongest, [own.effects for own in fits]

    def _cross_fitted(self, by_fit: Array, texts: _Texts) -> Array:
        """Each row's value, from the fit that held it out. A row with no past gets 0."""
        values = np.zeros(len(texts.of_row))
        for k, (_, held_out) in enumerate(self.splits):
            values[held_out] = by_fit[texts.of_row[held_out], k]
        return values

    def _levels(self, texts: _Texts, totals: list[Totals]) -> tuple[Levels, Array]:
        sizes, known = totals[0].weights, len(texts.column.levels)
        by_fit = [own.best(shrunken_means(own)).effects for own in totals]
        by_fit.append(np.log1p(sizes * (len(self.weights) / sizes.sum(0))))
        table = np.zeros((known + 2, len(by_fit)), np.float32)
        table[texts.places] = np.column_stack([own[:, -1] for own in by_fit])
        rows = np.bincount(texts.of_row)
        eligible = (rows >= _ROWS_OF_COMMON_LEVEL) & (texts.places < known)
        common = texts.places[_largest(sizes[:, -1] * eligible, _COMMON_LEVELS)]
        levels = Levels(means=table[:, :-1], counts=table[:, -1], common=common)
        return levels, np.column_stack([self._cross_fitted(own, texts) for own in by_fit])

    def _components(self, bag: _Bag) -> Components:
        """By subspace iteration, with a few spare directions."""
        words = bag.commonest(bag.terms.is_word, _WORDS_IN_COMPONENTS)
        inputs, shares = bag.matrix[:, words], bag.sizes / bag.sizes.sum()
        means = shares @ inputs

        def covariance_times(axes: Array) -> Array:
            return inputs.T @ (shares[:, None] * (inputs @ axes - means @ axes))

        loadings = np.zeros((len(words), self.components), np.float32)
        if loadings.size:
            rng = np.random.default_rng(self.run.seed)
            axes = rng.normal(size=(len(words), self.components + 4))
            for _ in range(4):
                axes = np.linalg.qr(covariance_times(axes))[0]
            variances, turn = np.linalg.eigh(axes.T @ covariance_times(axes))
            found = (axes @ turn[:, variances > 1e-9])[:, ::-1][:, : self.components]
            loadings[:, : found.shape[1]] = found
        return Components(keys=bag.terms.keys[words], loadings=loadings)


def _largest(sizes: Array, most: int) -> Array:
    """The places, in order, of the largest sizes that are above 0."""
    places = np.flatnonzero(sizes > 0)
    if len(places) <= most:
        return places
    return np.sort(places[np.argsort(-sizes[places], kind="stable")[:most]])


def _strongest(terms: Terms, kept: Array, effects: Array, frequency: Array) -> dict[str, float]:
    """The terms that raise and lower the score most, over all the rows that hold them."""
    reach = effects * np.sqrt(frequency) * (frequency >= 3)
    places = np.r_[_largest(reach, _TERMS_SHOWN), _largest(-reach, _TERMS_SHOWN)]
    places = places[np.argsort(-np.abs(reach[places]), kind="stable")]
    return dict(zip(terms.spelled(kept[places]), effects[places].tolist(), strict=True))


def _tf_idf(terms: Terms, idf: Array) -> Sparse:
    """Damped counts, weighted by rarity. Each text's have length 1."""
    matrix = terms.counts.copy()
    matrix.data = (1 + np.log(matrix.data)) * idf[matrix.indices]
    matrix.data /= np.repeat(np.sqrt(matrix.power(2).sum(1)), np.diff(matrix.indptr))
    return matrix


def _described(components: Components, terms: Terms, matrix: Sparse) -> Array:
    """Each text's length and components."""
    loadings = look_up(terms.keys, components["keys"], components["loadings"])
    return np.column_stack([np.log1p(terms.counts @ terms.is_word), matrix @ loadings])


def _numbers(reading: Reading, texts: _Texts) -> Array:
    """New rows' scores; then a text's length and components, or a label's means and count."""
    terms, vocabulary = texts.terms, reading["vocabulary"]
    idf = look_up(terms.keys, vocabulary["keys"], vocabulary["idf"], vocabulary["idf_of_new"])
    matrix = _tf_idf(terms, idf)
    own = look_up(terms.keys, vocabulary["keys"], vocabulary["coefficients"])
    shared = look_up(terms.piece_keys, vocabulary["piece_keys"], vocabulary["piece_coefficients"])
    parts = [matrix @ (own + terms.pieces @ shared)]
    if components := reading["components"]:
        parts.append(_described(components, terms, matrix))
    if levels := reading["levels"]:
        unknown = len(levels["counts"]) - 2
        blank = texts.places > len(texts.column.levels)
        places = np.minimum(texts.places, unknown) + blank
        parts += [levels["means"][places], levels["counts"][places]]
    return np.column_stack(parts)[texts.of_row]


def _assemble(state: TextState, x: Table, blocks: Sequence[Array]) -> Table:
    """The table, with each reading's block of numbers in the place of its column."""
    read = {own["name"]: (own, block) for own, block in zip(state["readings"], blocks, strict=True)}
    parts, columns = [], []
    for column, values in zip(x.columns, x.values.T, strict=True):
        if column.name not in read:
            parts.append(values)
            columns.append(column)
            continue
        reading, block = read[column.name]
        parts.append(block)
        columns += map(column.part, _part_names(reading, state["outputs"]))
        if (levels := reading["levels"]) and len(common := levels["common"]):
            recoded = np.r_[np.full(len(column.levels) + 1, len(common)), np.nan]
            recoded[common] = np.arange(len(common))
            names = (*(column.levels[place] for place in common), "(other)")
            parts.append(recoded[column.places(values)])
            columns.append(replace(column, levels=names, spelling=None))
    return Table(np.column_stack(parts), columns)


def _part_names(reading: Reading, outputs: list[str]) -> list[str]:
    def each(part: str) -> list[str]:
        return [f"{part} for {output}" if output else part for output in outputs]

    if components := reading["components"]:
        count = components["loadings"].shape[1]
        return [*each("words"), "length", *(f"component {k + 1}" for k in range(count))]
    return [*each("spelling"), *each("mean"), "count"]


text = registered(Text())
