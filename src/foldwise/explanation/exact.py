"""Shapley values of a model whose raw score is a sum of terms or of trees.

They are exact for that score. A log target, a logistic curve or a calibration comes after it, so
the values against each background row are then rescaled to add up to the final prediction's
difference from that row's (Chen, Lundberg and Lee 2022). If nothing comes after, they stay exact.
"""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.table import Table
from foldwise.explanation.shapley import Game, coalition_weights, lots
from foldwise.explanation.subject import Subject
from foldwise.metrics.sums import ratio
from foldwise.models.capabilities import HasScore
from foldwise.models.score import LinkedTrees, Score
from foldwise.models.shares import class_shares
from foldwise.models.trees.plain import depth_of
from foldwise.models.trees.voting import vote
from foldwise.pipeline.blanks import filled_copies, rows_with_new_blanks
from foldwise.pipeline.recipe import Pipeline
lazy from foldwise.explanation.tree_shapley import BRANCH, TIE, WORD, add_values, mark_right

_TRIALS = 64
_PATH = (np.arange(8) + 0.5) / 8
_DAMPING = 0.1
_ROWS_AT_ONCE = 128


@dataclass(frozen=True)
class Exact:
    """Values on one scale, with each row's base and total on that scale."""

    values: Array
    base: Array
    predicted: Array
    rescaled: bool = False


def exact_values(subject: Subject, game: Game, raw: bool) -> Exact | None:
    """None if the model has no such score, or if its steps mix the user's columns."""
    pipeline = subject.predictor
    while len(pipeline.parts) == 1:
        [pipeline] = pipeline.parts
    if not isinstance(pipeline, Pipeline):
        return None
    if not isinstance(pipeline.recipe.model.component, HasScore):
        return None
    if len(rows_with_new_blanks(Table(game.background, subject.columns), pipeline.stand_ins)):
        return None
    # A row with a blank that training lacked is predicted as the mean of some filled copies.
    copies, row = filled_copies(Table(game.rows, subject.columns), pipeline.stand_ins)
    each = game._replace(rows=copies, outputs=game.outputs[row])
    score = _score(pipeline, Table(np.vstack([game.background, copies]), subject.columns))
    if score is None:
        return None
    found = _raw(score, subject, each) if raw else _rescaled(score, subject, each)
    values, base, predicted = found.values, found.base, found.predicted
    if len(copies) > len(game.rows):
        starts, counts = np.unique(row, return_index=True, return_counts=True)[1:]
        values, base = np.add.reduceat(values, starts) / counts[:, None], base[starts]
        if raw:
            predicted = np.add.reduceat(predicted, starts) / counts
        else:
            predicted = subject.respond(game.rows)[np.arange(len(game.rows)), game.outputs]
    if not raw:
        # The little that is left over is shared in proportion.
        sizes = abs(values).sum(1)
        rest = (predicted - base - values.sum(1)) / np.where(sizes > 0, sizes, np.inf)
        values += abs(values) * rest[:, None]
    return Exact(values, base, predicted, found.rescaled)


def _score(pipeline: Pipeline, x: Table) -> Score | None:
    """The score of the background and then the rows, whose sources are the user's columns."""
    prepared, places = pipeline.prepared(x), {name: j for j, name in enumerate(x.names)}
    sources = np.array([places.get(column.source, -1) for column in prepared.columns])
    if (sources < 0).any() or not _keeps_columns_apart(pipeline, x, prepared, sources):
        return None
    family = pipeline.recipe.model.component
    assert isinstance(family, HasScore)
    score = family.score(pipeline.state, prepared)
    return _with_trends(replace(score, sources=sources[score.sources]), pipeline, x)


def _with_trends(score: Score, pipeline: Pipeline, x: Table) -> Score | None:
    """A trend that a step adds back is one more term, unless a log is undone before that."""
    probe, is_raw = np.ones((1, len(x))), True
    for step, state in zip(pipeline.recipe.chain[::-1], pipeline.step_states[::-1], strict=True):
        added = step.component.restore(state, probe, x)[0] - 1
        name = step.component.trend_column(state)
        if name is not None and is_raw:
            slopes = np.zeros((len(score.sources), 1)) if score.slopes is None else score.slopes
            score = replace(
                score,
                inputs=np.column_stack([score.inputs, added]),
                sources=np.append(score.sources, x.names.index(name)),
                slopes=np.vstack([slopes, [1.0]]),
            )
        elif np.ptp(added):
            return None
        elif added.any():
            is_raw = False
    return score


def _keeps_columns_apart(pipeline: Pipeline, x: Table, prepared: Table, sources: Array) -> bool:
    """Whether mixing rows before the steps is the same as mixing them after."""
    if not pipeline.recipe.chain:
        return True
    rng = np.random.default_rng(0)
    first, second = rng.integers(len(x), size=(2, _TRIALS))
    from_first = rng.random((_TRIALS, len(x.columns))) < 0.5
    mixed = np.where(from_first, x.take(first).values, x.take(second).values)
    expected = np.where(
        from_first[:, sources], prepared.take(first).values, prepared.take(second).values
    )
    found = pipeline.prepared(Table(mixed, x.columns)).values
    return np.allclose(found, expected, rtol=1e-6, atol=1e-12, equal_nan=True)


def _totals(score: Score) -> Array:
    """Rows by scores."""
    votes = np.zeros((len(score.inputs), len(score.start)))
    for batch in score.trees:
        vote([batch], 0, len(batch["roots"]), score.inputs, votes)
    totals = score.start + votes * score.tree_factor
    if score.slopes is not None:
        terms = score.slopes.any(1)
        totals += score.inputs[:, terms] @ score.slopes[terms]
    return totals


def _classes(subject: Subject, game: Game) -> Array:
    """The class that each row's output is about; 0 for a number."""
    predictor = subject.predictor
    return game.outputs + predictor.positive if predictor.classes == 2 else game.outputs


def _raw(score: Score, subject: Subject, game: Game) -> Exact:
    size, totals = len(game.background), _totals(score)
    directions = (_classes(subject, game)[:, None] == score.classes).astype(float)
    if score.present is not None and subject.predictor.classes == len(score.start) == 2:
        # The log odds are one class's score less the other's.
        directions = 2 * directions - 1
    values = np.zeros(game.rows.shape)
    for lot in lots(len(game.rows), size * totals.shape[1]):
        weights = directions[lot, None] * game.shares[:, None]
        values[lot] = _weighted_values(score, size + lot, weights, subject)
    base = directions @ (game.shares @ totals[:size])
    return Exact(values, base, (directions * totals[size:]).sum(1))


def _rescaled(score: Score, subject: Subject, game: Game) -> Exact:
    size, totals = len(game.background), _totals(score)
    predicted = subject.respond(game.rows)[np.arange(len(game.rows)), game.outputs]
    others = subject.respond(game.background).T[game.outputs]
    classes, values = _classes(subject, game), np.zeros(game.rows.shape)
    for lot in lots(len(game.rows), size * totals.shape[1]):
        gaps = totals[size + lot, None] - totals[:size]
        slopes = _mean_slopes(score, totals[:size], gaps, classes[lot], subject.predictor.classes)
        weights = _fitted(slopes, gaps, predicted[lot, None] - others[lot], game.shares)
        values[lot] = _weighted_values(score, size + lot, weights, subject)
    own = (classes[:, None] == score.classes).astype(float)
    unchanged = np.allclose(own @ totals[:size].T, others, rtol=1e-9, atol=0) and np.allclose(
        (own * totals[size:]).sum(1), predicted, rtol=1e-9, atol=0
    )
    return Exact(values, others @ game.shares, predicted, rescaled=not unchanged)


def _fitted(slopes: Array, gaps: Array, changes: Array, shares: Array) -> Array:
    """Weights with which the gaps in scores give nearly the changes in the final prediction.

    A row's slopes are first stretched together. Then each pair's are corrected, but less so where
    its gap is short: a steep calibration would blow up values that all but cancel.
    """
    moves, lengths = (slopes * gaps).sum(-1), (gaps**2).sum(-1)
    stretch = np.nan_to_num(ratio((changes * moves) @ shares, moves**2 @ shares), nan=1)[:, None]
    damped = lengths + _DAMPING * (lengths @ shares)[:, None]
    correction = np.nan_to_num(ratio(changes - stretch * moves, damped))
    return (stretch[..., None] * slopes + correction[..., None] * gaps) * shares[:, None]


def _mean_slopes(score: Score, starts: Array, gaps: Array, wanted: Array, classes: int) -> Array:
    """How each score moves the model's own output, on the way from a background row to the row."""
    own = (wanted[:, None] == score.classes)[:, None]
    if score.present is None:
        return np.broadcast_to(own, gaps.shape).astype(float)
    slopes = np.zeros(gaps.shape)
    for part in _PATH:
        shares = class_shares(starts + part * gaps, {"present": score.present, "classes": classes})
        chosen = shares[np.arange(len(wanted)), :, wanted]
        slopes += chosen[..., None] * (own - shares[..., score.classes])
    return slopes / len(_PATH)


def _weighted_values(score: Score, rows: Array, weights: Array, subject: Subject) -> Array:
    """The sum of the values against each background row and for each score, times `weights`."""
    background, inputs = score.inputs[: weights.shape[1]], score.inputs[rows]
    width, run = len(subject.columns), subject.run
    values = np.zeros((len(rows), width))
    if score.slopes is not None:
        terms = np.flatnonzero(score.slopes.any(1))
        # Centred, so that a large constant part costs no precision.
        centre = background[0, terms]
        own, others = inputs[:, terms] - centre, background[:, terms] - centre
        for slopes, by in zip(score.slopes[terms].T, weights.transpose(2, 0, 1), strict=True):
            parts = (own * by.sum(1, keepdims=True) - by @ others) * slopes
            np.add.at(values.T, score.sources[terms], parts.T)
    for batch in score.trees:
        own = _tree_values(batch, score.sources, inputs, background, weights, width, run)
        values += own * score.tree_factor
    return values


def _tree_values(
    batch: LinkedTrees,
    players: Array,
    rows: Array,
    background: Array,
    weights: Array,
    width: int,
    run: Run,
) -> Array:
    values, depth = np.zeros((len(rows), width)), depth_of(batch)
    chances = coalition_weights(min(width, depth))
    right = np.empty(len(batch["nodes"]), np.uint64)
    step = min(_ROWS_AT_ONCE, -(-len(rows) // run.threads))
    for first in range(0, len(background), WORD):
        others = slice(first, first + WORD)
        mark_right(batch["nodes"], batch["levels"], background[others], right)

        def block(start: int, others: slice = others) -> None:
            run.check_stop()
            own = slice(start, start + step)
            add_values(
                nodes=batch["nodes"],
                levels=batch["levels"],
                outputs=batch["outputs"],
                roots=batch["roots"],
                right=right,
                players=players,
                rows=rows[own],
                weights=weights[own, others].transpose(0, 2, 1).copy(),
                chances=chances,
                waiting=np.empty(2 * depth + 3, BRANCH),
                ties=np.empty(len(chances), TIE),
                sides=np.zeros(width, np.uint32),
                totals=np.empty(3),
                values=values[own],
            )

        run.map(block, range(0, len(rows), step))
    return values
