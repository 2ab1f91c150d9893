"""Names, ticks and counts in plots that are drawn outside a report."""

from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pytest

import foldwise as fw
from foldwise.display.plots.labels import texts


@pytest.mark.parametrize("lines", [1, 2])
def test_shortened_names_stay_distinct_and_short(lines):
    rng = np.random.default_rng(0)
    names = ["".join(rng.choice(["a", "b"], 90, p=[0.97, 0.03])) for _ in range(300)]
    short = texts(names, 22, lines)
    assert len(set(short)) == len(set(names)) == len(set(zip(names, short, strict=True)))
    assert max(len(line) for name in short for line in name.split("\n")) <= 23


def test_large_ticks_are_whole_and_apart_on_narrow_axes():
    prices = np.linspace(1e5, 9e5, 50)
    ax = fw.evaluate(prices, prices + 0.5).plot(ax=plt.subplots(figsize=(3, 3))[1])
    ax.figure.canvas.draw()
    ticks = [tick for tick in ax.get_xticklabels() if tick.get_text()]
    assert len(ticks) > 1 and all(tick.get_text().endswith("00,000") for tick in ticks)
    boxes = [tick.get_window_extent() for tick in ticks]
    assert all(one.x1 < other.x0 for one, other in pairwise(boxes))


def test_the_counts_of_twelve_classes_fit_their_cells():
    truth = np.repeat(list("ABCDEFGHIJKL"), 12_345)
    ax = fw.confusion(truth, truth).plot()
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.texts] == ["12345"] * 12
    assert ax.texts[0].get_window_extent().width < ax.bbox.width / 12


def test_many_roc_curves_name_only_the_worst():
    rng = np.random.default_rng(0)
    letter = np.arange(520) % 26
    data = fw.Dataset(rng.normal(letter, 3)[:, None], [f"class {k}" for k in letter])
    roc = fw.fit("lda", data).evaluate(data).roc
    worst = min(roc.curves, key=lambda label: roc[label].auc.value)
    names = [text.get_text() for text in roc.plot().get_legend().texts]
    assert (len(names), names[-1], names[0].startswith(f"{worst} (")) == (6, "21 others", True)
