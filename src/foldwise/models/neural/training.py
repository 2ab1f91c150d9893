"""One run of training, which can be stopped after any epoch and taken further."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.models.family import Outputs
from foldwise.models.inputs import Inputs, input_sources
from foldwise.models.neural.kernels import Network, Optimiser, descend
from foldwise.models.neural.perceptron import Perceptron, batch_size, pieces_for, predicted
from foldwise.models.shares import present_classes

_RATE = 0.005
_WARM_UP_STEPS = 30
_SLOWING_STEPS = 3000
_AVERAGING = 6.0
_DECAY = 40.0
_MOST_KEPT_INPUTS = 8_000_000
# Multiplications between two looks at whether to stop.
_WORK_AT_ONCE = 100_000_000


class Training:
    """AdamW on shuffled batches. The model is a running average of the weights."""

    def __init__(
        self,
        sample: Sample,
        hidden: Sequence[int],
        penalty: float,
        watched: Sequence[Table],
        run: Run,
    ) -> None:
        self.watched, self.run = watched, run
        self.rng = np.random.default_rng(run.seed)
        self.steps = 0
        self.rest_of_epoch: Array = np.empty(0, np.intp)
        self.batch = batch_size(len(sample))
        self.inputs = Inputs.learn(sample, pieces_for(len(sample), len(sample.x.columns)), run)
        small = len(sample) * self.inputs.width <= _MOST_KEPT_INPUTS
        self.kept = self.inputs.take(np.arange(len(sample))) if small else None
        weights = sample.row_weights
        self.cumulative_weights = None if sample.weights is None else weights.cumsum()
        self.classes, self.present = sample.classes, None
        self.centre, self.spread = 0.0, 1.0
        if sample.classes:
            self.present, y = present_classes(sample)
            offsets = np.log(np.bincount(y, weights) / len(y) + 1e-9)
        else:
            self.centre = float(np.average(sample.y, weights=weights))
            self.spread = math.sqrt(np.average((sample.y - self.centre) ** 2, weights=weights))
            y, offsets = (sample.y - self.centre) / (self.spread or 1), np.zeros(1)
        self.y = y.astype(np.float32)
        self.net = self._untrained(hidden, offsets)
        parameters = self.net.parameters
        self.optimiser = Optimiser(
            momentum=np.zeros_like(parameters),
            variance=np.zeros_like(parameters),
            average=parameters.copy(),
            noise=np.ones(1),
            decay=_DECAY * penalty * self.batch / len(sample),
        )

    def extend(self, length: int, run: Run) -> None:
        at_once = self.batch * max(1, _WORK_AT_ONCE // (self.batch * len(self.net.parameters)))
        self.run = run
        while self.steps < length * (len(self.y) // self.batch):
            run.check_stop()
            rows = self.rest_of_epoch if len(self.rest_of_epoch) else self._epoch_rows()
            self._learn(rows[:at_once])
            self.rest_of_epoch = rows[at_once:]

    def outputs(self) -> list[Outputs]:
        model = self.state()
        return [Outputs(predicted(model, x, self.run)[None]) for x in self.watched]

    def _untrained(self, hidden: Sequence[int], offsets: Array) -> Network:
        """A network that predicts the same for every row: these offsets."""
        widths = [self.inputs.width, *hidden, len(offsets)]
        parts = []
        for before, after in pairwise(widths[:-1]):
            weights = self.rng.normal(0, 1 / math.sqrt(max(before, 1)), before * after)
            parts.append(np.r_[weights, np.zeros(after)])
        parts.append(np.r_[np.zeros(widths[-2] * widths[-1]), offsets])
        gains = np.zeros(len(self.inputs.x.columns))
        parameters = np.concatenate([*parts, gains], dtype=np.float32)
        room = (len(widths), self.batch * max(widths))
        return Network(
            widths=np.array(widths),
            starts=np.cumsum([0, *map(len, parts)]),
            sources=input_sources(self.inputs.coding),
            classifies=self.classes > 0,
            parameters=parameters,
            gradient=np.zeros_like(parameters),
            signals=np.zeros(room, np.float32),
            errors=np.zeros(room, np.float32),
        )

    def _epoch_rows(self) -> Array:
        """Whole batches of rows, in which each comes as often as its weight says."""
        rows = np.arange(len(self.y))
        if self.cumulative_weights is not None:
            marks = rows + self.rng.random()
            rows = np.searchsorted(self.cumulative_weights[:-1], marks, side="right")
        return self.rng.permutation(rows)[: len(rows) - len(rows) % self.batch]

    def _learn(self, rows: Array) -> None:
        steps = self.steps + 1 + np.arange(len(rows) // self.batch)
        rates = _RATE * np.minimum(steps / _WARM_UP_STEPS, 1) / np.sqrt(1 + steps / _SLOWING_STEPS)
        shares = _AVERAGING / (steps + _AVERAGING - 1)
        x, y = self.kept, self.y
        if x is None:
            x, y, rows = self.inputs.take(rows), y[rows], np.arange(len(rows))
        descend(self.net, self.optimiser, x, y, rows, self.batch, rates, shares)
        self.steps += len(steps)

    def state(self) -> Perceptron:
        *layers, log_gains = np.split(self.optimiser.average.copy(), self.net.starts[1:])
        # A layer's offsets are its last row.
        layers = [
            layer.reshape(-1, width)
            for layer, width in zip(layers, self.net.widths[1:], strict=True)
        ]
        layers[0][:-1] *= np.exp(log_gains)[self.net.sources, None]
        return Perceptron(
            coding=self.inputs.coding,
            weights=[layer[:-1] for layer in layers],
            offsets=[layer[-1] for layer in layers],
            classes=self.classes,
            present=self.present,
            centre=self.centre,
            spread=self.spread,
        )
