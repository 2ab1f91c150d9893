"""Small seeded tables."""

import re

import numpy as np
import polars as pl
import pytest

import foldwise as fw

TASKS = {"numbers": 0, "two classes": 2, "four classes": 4}


def mixed_frame(classes, rows=160, seed=0, blanks=True):
    """Numbers with ties, two categories, blanks, and a target that depends on them."""
    rng = np.random.default_rng(seed)
    a, b, count = rng.normal(size=rows), rng.normal(size=rows), rng.integers(5, size=rows)
    shade, yes = rng.integers(4, size=rows), rng.integers(2, size=rows)
    signal = 2 * a + 0.4 * count + np.array([0, 1.5, -1, 0.5])[shade] + rng.normal(size=rows) / 2
    y = signal + 12
    if classes:
        edges = np.quantile(signal, np.linspace(0, 1, classes + 1)[1:-1])
        y = np.array(["no", "yes"] if classes == 2 else ["été", "<=50K", "has left", "d"])[
            np.digitize(signal, edges)
        ]
    frame = pl.DataFrame(
        {
            "income [€], net": a,
            "2nd score": b,
            "count": count,
            "shade": np.array(["red", "green", "None", "blue"])[shade],
            "member": np.array(["no", "yes"])[yes],
            "y": y,
        }
    )
    gaps = [
        pl.when(pl.Series(rng.random(rows) > 0.06)).then(pl.col(name))
        for name in ("2nd score", "shade")
    ]
    return frame.with_columns(gaps) if blanks else frame


def mixed(classes, rows=160, seed=0, **roles):
    return fw.Dataset(mixed_frame(classes, rows, seed), "y", **roles)


def noise(rows, columns, seed):
    rng = np.random.default_rng(seed)
    return fw.Dataset(rng.normal(size=(rows, columns)), np.arange(rows) % 2)


def numbers(frame):
    """A result's numeric columns, as one array."""
    return (
        frame.select(pl.selectors.numeric().exclude("seconds", "candidate"))
        .to_numpy()
        .astype(float)
    )


def words(result):
    return " ".join(str(result).split())


def planted(rows, columns, seed, classes=False):
    """Only the first five columns matter."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns))
    y = x[:, :5].sum(1) + rng.normal(size=rows) / 2
    return fw.Dataset(x, y > 0 if classes else y)


def results(study):
    """A study's table, without the timings."""
    return study.table().drop("seconds")


def refusal(message):
    return pytest.raises(fw.FoldwiseError, match=re.escape(message))


PRAISE, BLAME = ["excellent", "delicious", "wonderful"], ["terrible", "disgusting", "awful"]


def comments(tones, rng, length=8):
    """Made-up words, and among them one of praise or blame as each tone is above 0 or not."""
    filler = ["".join(letters) for letters in rng.choice(list("bdfgkmpzaiou"), (300, 5))]
    return [
        " ".join(rng.permutation([rng.choice(PRAISE if tone > 0 else BLAME), *others]))
        for tone, others in zip(tones, rng.choice(filler, (len(tones), length)), strict=True)
    ]


def raw_frame(classes, rows=160, seed=0):
    """`mixed_frame` with a date, a comment and a code of many levels, each with blanks."""
    frame, rng = mixed_frame(classes, rows, seed), np.random.default_rng(seed)
    hours = rng.integers(24 * 800, size=rows).astype("m8[h]")
    raw = {
        "when": (np.datetime64("2022-01-01T00") + hours).astype("M8[us]"),
        "comment": comments(frame["income [€], net"], rng),
        "code": [f"K{number:03}" for number in rng.integers(70, size=rows)],
    }
    kept = pl.Series(np.arange(rows) % 17 != 4)
    return frame.with_columns(pl.when(kept).then(pl.Series(v)).alias(k) for k, v in raw.items())
