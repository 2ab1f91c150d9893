"""Models that learn a little at a time, so that one run serves every length."""

from collections.abc import Sequence
from typing import Any, Protocol

from foldwise.arrays import Settings
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.models.family import Family, Outputs


class Learner[S = Any](Protocol):
    """A fit under way. Where it stands at a length never depends on the stops made on the way."""

    def extend(self, length: int, run: Run) -> None:
        """Go on until the whole run is this long."""

    def outputs(self) -> list[Outputs]:
        """What it now predicts for each of the tables that it watches."""

    def state(self) -> S:
        """The model as it now is. Going on does not change a state already given."""


class Incremental[S = Any](Family[S]):
    """A family whose fit can be taken further without starting again."""

    # The parameter that says how long a run is.
    length: str

    def start(
        self, sample: Sample, settings: Settings, watched: Sequence[Table], run: Run
    ) -> Learner[S]:
        """A run of length 0, which keeps its predictions for `watched` up to date."""
        raise NotImplementedError

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[S]:
        learner, states = self.start(sample, settings[0], (), run), {}
        for length in sorted({setting[self.length] for setting in settings}):
            learner.extend(length, run)
            states[length] = learner.state()
        return [states[setting[self.length]] for setting in settings]
