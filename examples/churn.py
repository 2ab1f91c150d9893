"""Who will leave? Compare three models, test them, and see which columns they need."""

from pathlib import Path

import foldwise as fw

CUSTOMERS = Path(__file__).parent.parent / "data" / "churn.csv"


def main(show=print):
    data = fw.Dataset(CUSTOMERS, "churn", drop=["state", "area_code", "account_length"])
    train, test = data.split(test=0.3)

    # Each charge is its minutes times a price, so one of each pair adds nothing.
    show(fw.correlated(train, cutoff=0.75))

    models = ["logistic", "tree", fw.models.svm(cost=[1, 4, 16])]
    study = fw.tune(models, train, folds=fw.folds.vfold(10, repeats=3), metric=["auc", "accuracy"])
    show(study)
    show(study.compare())

    # Scoring the three together counts as one use of the test set.
    scores = fw.evaluate({name: study.fit(name) for name in ("logistic", "tree", "svm")}, test)
    show(scores)
    show(scores["svm"].confusion)

    show(fw.importance(study, candidate="tree"))
    show(fw.rfe("lda", train, rule="one_se"))
    return scores["svm"]["auc"].value


if __name__ == "__main__":
    main(lambda result: print(result, end="\n\n"))
