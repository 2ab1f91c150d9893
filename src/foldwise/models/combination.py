"""A model that learns nothing from rows: it combines what other recipes predict."""

from foldwise.arrays import Settings
from foldwise.metrics.predictions import Predictions
from foldwise.models.family import Family

# The built-in ones, by name. They need members, so a user cannot ask for one by name.
COMBINATIONS: dict[str, Combination] = {}


class Combination(Family):
    """The model of a `Recipe` that has `members`. A subclass needs a `name` and `combine`.

    The engine works out its held-out predictions from those of its members, where it has them.
    To fit it is to fit its members.
    """

    def combine(self, settings: Settings, members: Predictions, positive: int) -> Predictions:
        """One candidate's predictions, from those with a candidate for each member."""
        raise NotImplementedError
