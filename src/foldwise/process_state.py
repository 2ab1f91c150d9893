"""What one call leaves for the next in the same process. No result's numbers depend on it."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from foldwise.errors import listing
from foldwise.io.saved import Saved


@dataclass
class ProcessState:
    """Its one instance is `PROCESS`.

    Attributes:
        test_uses: For each test set, the models of each of its uses. Its rows are the key, so
            splitting the same table again does not make a test set new.
        interrupted_fits: What a study with no store had finished at Ctrl-C, by key.
        serial_seconds: Time spent on fits that worker processes could have shared.
    """

    test_uses: dict[str, list[dict[Hashable, str]]] = field(default_factory=dict)
    interrupted_fits: dict[str, list[Saved]] = field(default_factory=dict)
    serial_seconds: float = 0.0

    def record_test_use(self, rows: str, models: dict[Hashable, str]) -> tuple[int, str | None]:
        """The uses so far, and a note if any was for other models.

        `models` has names by identity.
        """
        uses = self.test_uses.setdefault(rows, [])
        earlier = [use for use in uses if not models.keys() <= use.keys()]
        if len(earlier) == len(uses):
            uses.append(models)
        others = {key: name for use in earlier for key, name in use.items() if key not in models}
        if not others:
            return len(uses), None
        counted = f"{len(others)} other model{'s' * (len(others) > 1)}"
        return len(uses), (
            f"This test set has already scored {counted} ({listing(others.values(), 3)}), and has "
            f"now been used {len(uses)} times. If you choose among them by these scores, the "
            "chosen one's is too good."
        )


PROCESS = ProcessState()
