"""Is the default run's winner as good as untuned LightGBM and scikit-learn's untuned forest?"""

import sys
import warnings

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import foldwise as fw
from benchmarks.problems import DATA
from benchmarks.workload import heading, row

TABLES = {
    "sonar": {"target": "Class", "positive": "M"},
    "permeability": {"target": "permeability"},
    "vehicle": {"target": "Class"},
    "concrete": {"target": "compressive_strength", "drop": "mixture"},
    "credit": {"target": "Status", "positive": "bad"},
    "churn": {"target": "churn"},
    "ames": {"target": "Sale_Price"},
}


def test_scores(data, seed):
    """Ours, LightGBM's with its own handling of categories, and the forest's with indicators."""
    train, test = data.split(0.2, seed)
    study = fw.tune("auto", train, seed=seed, progress=False)
    metric = getattr(fw.metrics, study.metric)
    forest = RandomForestClassifier if data.classes else RandomForestRegressor
    booster = (LGBMClassifier if data.classes else LGBMRegressor)(verbosity=-1, n_jobs=1)
    booster.fit(
        train.sample.x.values,
        train.sample.y,
        categorical_feature=np.flatnonzero(train.sample.x.categorical).tolist(),
    )
    x, y = test.sample.x.values, test.sample.y
    boosted = metric(
        y, booster.predict_proba(x)[:, 1] if study.metric == "auc" else booster.predict(x)
    )
    ours, theirs = (
        m.evaluate(test).scored.value(metric)
        for m in (study.fit(), fw.fit(forest(), train, seed=seed))
    )
    return study.metric, metric.sign, [ours, boosted, theirs]


def main():
    warnings.filterwarnings("ignore", "X does not have valid feature names")
    lead_title = "Lead over the better, in paired standard errors"
    heading("Table", "Metric", "foldwise", "LightGBM", "Forest", lead_title)
    for name in sys.argv[1:] or TABLES:
        data = fw.Dataset(DATA / f"{name}.csv", **TABLES[name])
        metrics, signs, scores = zip(*(test_scores(data, seed) for seed in range(10)), strict=True)
        merits = signs[0] * np.array(scores).T
        lead = merits[0] - merits[1 + merits[1:].mean(1).argmax()]
        means = (f"{mean:.5g}" for mean in np.mean(scores, 0))
        row(name, metrics[0], *means, f"{lead.mean() / lead.std(ddof=1) * 10**0.5:+.1f}")


if __name__ == "__main__":
    main()
