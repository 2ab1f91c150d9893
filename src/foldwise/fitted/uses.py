"""Count each test set's uses in this process."""

from typing import Any

from foldwise.errors import listing

# For each test set, the models of each of its uses. Its rows are the key, so splitting the same
# table again does not make a test set new.
_USES: dict[str, list[dict[Any, str]]] = {}


def record_use(rows: str, models: dict[Any, str]) -> tuple[int, str | None]:
    """The uses so far, and a note if any was for other models. `models` has names by identity."""
    uses = _USES.setdefault(rows, [])
    earlier = [use for use in uses if not models.keys() <= use.keys()]
    if len(earlier) == len(uses):
        uses.append(models)
    others = {key: name for use in earlier for key, name in use.items() if key not in models}
    if not others:
        return len(uses), None
    return len(uses), (
        f"This test set has already scored {len(others)} other model{'s' * (len(others) > 1)} "
        f"({listing(others.values(), 3)}), and has now been used {len(uses)} times. If you choose "
        "among them by these scores, the chosen one's is too good."
    )
