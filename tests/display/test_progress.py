import itertools
import re

from made import mixed

import foldwise as fw
from foldwise.display import progress


def lines(capsys, monkeypatch, seconds_a_fit, **options):
    """What a redirected run writes, by a clock that moves only when it is read."""
    monkeypatch.setattr(progress, "monotonic", itertools.count(step=seconds_a_fit).__next__)
    fw.tune("linear", mixed(0), folds=40, workers=1, **options)
    printed = capsys.readouterr()
    assert not printed.out
    return printed.err.splitlines()


def test_a_long_redirected_run_writes_plain_lines_now_and_then(capsys, monkeypatch):
    pattern = r"Tuning: \d+ of 40 fits planned so far, in (\d+) s\."
    times = [int(re.fullmatch(pattern, line)[1]) for line in lines(capsys, monkeypatch, 10)]
    gaps = [later - earlier for earlier, later in itertools.pairwise([0, *times])]
    assert len(gaps) > 5 and gaps == sorted(gaps) and gaps[0] == 30 < gaps[-1]


def test_a_short_run_writes_none_unless_asked(capsys, monkeypatch):
    assert not lines(capsys, monkeypatch, 0.1)
    assert len(lines(capsys, monkeypatch, 0.1, progress=True)) == 1
    assert not lines(capsys, monkeypatch, 10, progress=False)
