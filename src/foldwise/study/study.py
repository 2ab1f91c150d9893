"""`Study`: what `tune` returns."""

from typing import Any

from foldwise.data.frames import to_user
from foldwise.study import tables


class Study:
    def __init__(self, tuned: Any) -> None:
        self.trials, self.edges = tuned.trials, tuned.edges

    def table(self) -> Any:
        return to_user(tables.summary(self.trials), False)
