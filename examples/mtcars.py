"""Predict fuel use from nearest neighbours: cross-validate one k, tune it, and test once."""

from pathlib import Path

import foldwise as fw

CARS = Path(__file__).parent.parent / "data" / "mtcars.csv"


def main(show=print):
    train, test = fw.Dataset(CARS, "mpg", features=["cyl", "hp", "wt"]).split(test=0.2)
    options = {"folds": fw.folds.vfold(5), "metric": ["rmse", "r2_corr"]}

    # One setting with nothing to tune is plain cross-validation.
    show(fw.tune(fw.models.knn(k=4, kernel="optimal"), train, **options))

    # Every k meets the same folds, and one search for neighbours serves them all.
    study = fw.tune(fw.models.knn(k=range(1, 12), kernel="optimal"), train, **options)
    show(study)
    show(study.estimate(require=3))

    # With 25 cars the best k is largely luck, so take the smoothest that is about as good.
    result = study.fit(study.best("one_se")).evaluate(test)
    show(result)
    return result["rmse"].value


if __name__ == "__main__":
    main(lambda result: print(result, end="\n\n"))
