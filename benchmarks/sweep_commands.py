"""The sweep's commands, each beside the short script that would do its job. Start-up counts."""

from functools import partial

import joblib

import foldwise as fw
from benchmarks.command import python

OPENING = """
import sys, joblib, pandas as pd
model, x = joblib.load(sys.argv[1]), pd.read_csv(sys.argv[2])
"""
SCRIPTS = {
    "tune": """
from sklearn.model_selection import cross_validate, train_test_split
y = x.pop("target")
x, new, y, truth = train_test_split(x, y, test_size=0.2, random_state=0)
print(cross_validate(model, x, y, cv=3), model.fit(x, y).score(new, truth))
""",
    "predict": """
print(pd.DataFrame(getattr(model, "predict_proba", model.predict)(x)).to_csv())
""",
    "explain": """
print(pd.DataFrame(model.predict(x, pred_contrib=True)).abs().mean())
""",
    "effects": """
from sklearn.inspection import partial_dependence
print(partial_dependence(model, x, ["x0"], grid_resolution=20, method="brute"))
""",
    "drift": """
from scipy.stats import ks_2samp
print([ks_2samp(model[c], x[c], nan_policy="omit") for c in model.select_dtypes("number")])
""",
}


def command_jobs(shape, folder, forest, boosting):
    """`forest` and `boosting` are each our model and its peer."""
    x, y = shape.table
    saved, pickled, table = folder / "model.fw", folder / "model.joblib", folder / "rows.csv"

    def ready(command):
        ours, theirs = boosting if command == "explain" else forest
        if command == "tune":
            x.assign(target=y).to_csv(table, index=False)
            task = "classification" if shape.classes else "regression"
            arguments = [table, "--target", "target", "--task", task, "--folds", "3"]
            arguments += ["--grid", "forest.trees=20", "--workers", "1"]
        else:
            x[: None if command == "predict" else 500].to_csv(table, index=False)
            fw.fit(ours, shape.dataset(), workers=1).save(saved)
            arguments = [saved, table, *["--columns", "x0"] * (command == "effects")]
            theirs = x if command == "drift" else theirs.fit(x, y)
        joblib.dump(theirs, pickled)
        return (
            lambda: python("-m", "foldwise", command, *arguments),
            lambda: python("-c", OPENING + SCRIPTS[command], pickled, table),
        )

    return ((f"foldwise {command}", partial(ready, command)) for command in SCRIPTS)
