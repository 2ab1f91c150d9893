"""`--cutoff` and `--cost`, which several commands take."""

import foldwise as fw
lazy from foldwise.evaluation.decision import CutoffLike, as_goal
lazy from foldwise.fitted.track_record import checked_cutoff


def wanted_cutoff(cutoff: str | None, cost: str | None) -> CutoffLike | None:
    """The library's `cutoff=`. A mistake is refused now, and not after a long run."""
    if cost is not None and cutoff is not None:
        raise fw.FoldwiseError("--cost and --cutoff each choose the cutoff. Give one of them.")
    if cost is not None:
        wanted: CutoffLike = {"cost": _costs(cost)}
    elif cutoff is not None:
        wanted = _number_or_name(cutoff)
    else:
        return None
    as_goal(wanted)
    return wanted


def check_cutoff(wanted: CutoffLike | None, data: fw.Dataset) -> None:
    """Refuse, before any fit, a cutoff for a target that can have none."""
    if wanted is not None:
        checked_cutoff(wanted, data.schema.target)


def at_cutoff(model: fw.FittedModel, cutoff: str | None, cost: str | None) -> fw.FittedModel:
    wanted = wanted_cutoff(cutoff, cost)
    return model if wanted is None else model.with_cutoff(wanted)


def _number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _costs(text: str) -> tuple[float, float]:
    miss, comma, false_alarm = text.partition(",")
    try:
        return float(miss), float(false_alarm) if comma else 1.0
    except ValueError:
        raise fw.FoldwiseError(
            f'--cost is what a miss and a false alarm cost, such as 50,10; not "{text}".'
        ) from None
