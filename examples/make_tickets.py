"""Write `data/tickets.csv`, the tutorial's table of made-up support tickets.

A ticket is more likely to be escalated if its comment is about a serious fault or is angry, if it
was opened at night or at a weekend, or if its product is one of the troublesome ones.
"""

from pathlib import Path

import numpy as np
import polars as pl

ROWS, PRODUCTS = 3000, 200
# Each phrase, with what it adds to the log odds.
OPENINGS = {"Hello.": 0, "Good morning.": -0.2, "Quick question.": -0.8, "Third time I write.": 1.2}
FAULTS = {
    "arrived a day late": -0.8,
    "came without a manual": -1.2,
    "is the wrong colour": -0.6,
    "makes a faint noise": -0.2,
    "will not switch on": 0.6,
    "was charged twice": 0.9,
    "stopped working after a week": 0.7,
    "smells of burning": 2.0,
}
THINGS = ["kettle", "lamp", "heater", "blender", "fan", "toaster", "radio", "iron", "mixer"]
REQUESTS = {
    "Can you help?": 0,
    "No hurry.": -1,
    "Please advise.": 0,
    "Please send another.": 0.2,
    "I want a refund.": 0.9,
}
ENDINGS = {"Thanks!": -0.5, "": 0, "Regards.": 0, "This is unacceptable.": 1.2}


def tickets() -> pl.DataFrame:
    rng = np.random.default_rng(0)
    parts = OPENINGS, FAULTS, REQUESTS, ENDINGS
    phrases = [rng.choice(list(part), ROWS) for part in parts]
    odds = sum(np.array([part[p] for p in own]) for part, own in zip(parts, phrases, strict=True))
    product = rng.integers(PRODUCTS, size=ROWS)
    comments = [
        f"{opening} The {THINGS[code % len(THINGS)]} {fault}. {request} {ending}".strip()
        for code, opening, fault, request, ending in zip(product, *phrases, strict=True)
    ]
    minutes = np.sort(rng.integers(365 * 24 * 60, size=ROWS)).astype("m8[m]")
    opened = pl.Series((np.datetime64("2024-01-01") + minutes).astype("M8[us]"))
    odds += (1.2 * (opened.dt.hour() < 7) + 1.0 * (opened.dt.weekday() > 5)).to_numpy()
    odds += rng.normal(scale=0.8, size=PRODUCTS)[product] - 2
    return pl.DataFrame(
        {
            "ticket_id": 50_000 + np.arange(ROWS),
            "opened": opened.dt.to_string("%Y-%m-%d %H:%M"),
            "product": [f"SKU-{1000 + 37 * code}" for code in product],
            "channel": rng.choice(["email", "chat", "web"], ROWS),
            "comment": comments,
            "escalated": np.where(rng.logistic(size=ROWS) < odds, "yes", "no"),
        }
    )


if __name__ == "__main__":
    tickets().write_csv(Path(__file__).parents[1] / "data" / "tickets.csv")
