"""How often 90% intervals hold the truth, and their width and cost beside MAPIE's.

`suite` gives the default run's coverage on 40% of each table, and `apart` on new groups and later
rows. `mapie` puts both around one scikit-learn model on the same five folds, and needs `mapie`.
Times are CPU time on one thread.

usage: python -m benchmarks.intervals suite | apart | mapie
"""

import statistics
import sys
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import BaseCrossValidator
from threadpoolctl import threadpool_limits

import foldwise as fw
from benchmarks.default_run import SUITE, split
from benchmarks.workload import heading, row

LEVEL = 0.9
# MAPIE holds a number for each pair of a new row and a training row.
NEW_ROWS = 1000


def tables():
    return ((path.stem, *split(path)) for path in sorted(SUITE.glob("*.parquet")))


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def covered(answers, truth):
    return ((answers["low"] <= truth) & (truth <= answers["high"])).to_numpy()


def default_run(train, classes=(), **roles):
    task = "classification" if classes else "regression"
    data = fw.Dataset(train, "target", task=task, **roles)
    return fw.tune("auto", data, metric="log_loss" if len(classes) > 2 else None, workers=1).fit()


def suite():
    heading("Table", "Covered", "Least of a fifth", "Mean size of a set", "Empty")
    coverage = {"Ranges": [], "Sets": []}
    for name, train, test, classes in tables():
        answers = default_run(train, classes).predict(test, interval=LEVEL)
        if classes:
            hits = [y in own for y, own in zip(test.target, answers["possible"], strict=True)]
            size = answers["possible"].map(len)
            row(name, f"{np.mean(hits):.1%}", "", f"{size.mean():.2f}", f"{(size == 0).mean():.1%}")
        else:
            hits = covered(answers, test.target)
            fifths = pd.Series(hits).groupby(pd.qcut(answers["predicted"], 5, labels=False)).mean()
            row(name, f"{hits.mean():.1%}", f"{fifths.min():.1%}", "", "")
        coverage["Sets" if classes else "Ranges"].append(np.mean(hits))
    print(*(f"\n{kind} cover {np.mean(each):.1%} on average." for kind, each in coverage.items()))


def apart():
    """Each table is tested in three parts, which share no group or come one after another."""
    bikes, airfoil = (pd.read_parquet(SUITE / f"{name}.parquet") for name in ("bikes", "airfoil"))
    runs = airfoil.groupby(list(airfoil.columns[1:4])).ngroup()
    cases = {
        "airfoil, new runs of the tunnel": ("groups", airfoil.assign(unit=runs)),
        "bikes, new days": ("groups", bikes.assign(unit=bikes["day"])),
        "bikes, the next 30 days": ("time", bikes.assign(unit=bikes["day"])),
    }
    heading("Rows", "Covered", "By part")
    for name, (role, table) in cases.items():
        parts = []
        for part, start in enumerate((240, 270, 300)):
            if role == "groups":
                train, test = table[table.unit % 3 != part], table[table.unit % 3 == part]
            else:
                train, test = (
                    table[table.unit < start],
                    table[table.unit.between(start, start + 29)],
                )
            answers = default_run(train, **{role: "unit"}).predict(test, interval=LEVEL)
            parts.append(covered(answers, test.target).mean())
        row(name, f"{np.mean(parts):.1%}", ", ".join(f"{part:.0%}" for part in parts))


def beside_mapie(estimator, x, y, new):
    """Each side's ends and seconds. Ours are the seconds once there is a study, and in all."""
    from mapie.regression import CrossConformalRegressor

    data = fw.Dataset(x, y, task="regression")
    study, tuning = timed(lambda: fw.tune(fw.models.wrap(estimator), data, folds=5, workers=1))
    model, fitting = timed(study.fit)
    _, learning = timed(lambda: study.held_out.track_record(study.best(), None))
    ours, predicting = timed(lambda: model.predict(new, interval=LEVEL))
    _, plain = timed(lambda: model.predict(new))

    class Folds(BaseCrossValidator):
        def get_n_splits(self, *_):
            return len(study.splits)

        def split(self, *_):
            return iter(study.splits)

    peer = CrossConformalRegressor(estimator, confidence_level=LEVEL, cv=Folds())
    (_, ends), theirs = timed(lambda: peer.fit_conformalize(x, y).predict_interval(new))
    seconds = learning + max(predicting - plain, 0), tuning + fitting + predicting, theirs
    return ours["low", "high"].to_numpy(), ends[:, :, 0], seconds


def mapie():
    models = {"ridge": Ridge(), "boosting": HistGradientBoostingRegressor(max_iter=50)}
    heading(
        *("Table", "Model", "Covered", "MAPIE's", "Width, as a share of MAPIE's"),
        *("Ranges, ms", "With tuning and fit, ms", "MAPIE, ms"),
    )
    widths, speeds = [], []
    for name, train, test, classes in tables():
        if classes:
            continue
        both = pd.get_dummies(pd.concat([train, test[:NEW_ROWS]]).drop(columns="target"))
        x, new = np.split(both.fillna(both.median()).to_numpy(float), [len(train)])
        y, truth = train.target.to_numpy(), test.target.to_numpy()[:NEW_ROWS]
        for model, estimator in models.items():
            if not widths:
                beside_mapie(estimator, x, y, new)  # pays for the imports
            *ends, seconds = beside_mapie(estimator, x, y, new)
            widths.append(np.diff(ends[0]).mean() / np.diff(ends[1]).mean())
            speeds.append(seconds[2] / seconds[0])
            row(
                *(name, model),
                *(f"{np.mean((own[:, 0] <= truth) & (truth <= own[:, 1])):.1%}" for own in ends),
                f"{widths[-1]:.2f}",
                *(f"{1000 * part:,.0f}" for part in seconds),
            )
    print(
        f"\nRanges are {statistics.geometric_mean(widths):.2f} as wide as MAPIE's, and "
        f"{statistics.geometric_mean(speeds):.0f} times as quick: at least {min(speeds):.0f}."
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        {"suite": suite, "apart": apart, "mapie": mapie}[sys.argv[1]]()
