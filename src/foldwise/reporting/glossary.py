"""The terms of art in a report, each explained where it first appears."""

import re
from collections.abc import Iterable

from foldwise.display.document import Block, Bullets, Grid

# By the term as it is shown. After a bar come its other spellings.
_TERMS = {
    "false alarm": "A row that the model flags wrongly.",
    "cutoff": "The probability above which a row is flagged. Lower it to catch more, at the price "
    "of more false alarms.",
    "candidate": "One kind of model with one choice of its settings.",
    "ensemble": "A weighted average of several models' predictions.",
    "interval": "The range in which the true figure is likely to lie.",
    "held-out": "Predicted by a fit that did not learn from that row.",
    "cross-validation|fold": "The rows are dealt into parts, called folds. Each part is predicted "
    "by a fit to the others.",
    "rolling split": "Each period is predicted by a fit to the periods before it.",
    "bootstrap|bootstrapping": "Drawing rows at random, many times, to see how a figure varies.",
    "nested resampling": "Running the whole choice again on parts of the rows, to test the choice.",
    "calibration|calibrated": "Making probabilities true: of the rows given 0.3, three in ten "
    "should be events.",
    "calibration slope": "It is 1 if probabilities are right, and lower if they are too extreme.",
    "net benefit|net_benefit": "The rows caught, less the false alarms weighed by what they cost.",
    "threshold": "The probability from which one would act.",
    "Shapley value": "A column's fair share of the gap between one prediction and the usual one.",
    "coefficient": "What one more unit of a column adds to the model's weighted sum.",
    "leak": "A column or a row that gives away the answer, as it would not in real use.",
    "seed": "A number that fixes every random draw, so that a run can be repeated.",
    "predictor": "A column that the model uses.",
    "se|standard error": "Standard error: how much a score would vary from one sample to another.",
    "p-value": "The chance of so large a gap if there were none in truth. Under 0.05 is clear.",
    "one_se": "The rule that picks the simplest candidate whose score is within noise of the best.",
    "tolerance": "The rule that picks the simplest candidate within a set share of the best score.",
    "cheapest": "The rule that picks the quickest candidate that cannot be told from the best.",
    "auc": "Take two rows of different classes: the chance that the model ranks them the right way "
    "round. Guessing gets 0.5, and 1 is perfect.",
    "ROC": "A curve of what is caught against the false alarms, at every cutoff.",
    "average precision|average_precision": "The share of flagged rows that are right, averaged "
    "over the cutoffs.",
    "accuracy": "The share of rows that get the right class.",
    "balanced_accuracy": "The share that each class gets right, averaged over the classes.",
    "kappa": "The share of right answers beyond chance: 0 is guessing, and 1 is perfect.",
    "mcc": "How well the answers go with the truth: 0 is guessing, and 1 is perfect.",
    "sensitivity|recall": "The share of a class's rows that are caught.",
    "specificity": "The share of the other rows that raise no false alarm.",
    "precision|ppv": "The share of flagged rows that are right.",
    "npv": "The share of the rows not flagged that are right.",
    "f1": "One figure for both what is caught and how many flags are right. 1 is perfect.",
    "log_loss": "A penalty for wrong probabilities, and most for confident ones. Lower is better.",
    "brier": "The squared error of the probabilities. Lower is better.",
    "mae": "The average error, in the target's own units.",
    "rmse": "An average error in the target's own units, in which large errors count for more.",
    "mse": "The average of the squared errors.",
    "mape": "The average error as a share of the true value.",
    "rse": "The squared error as a share of that of always answering the mean.",
    "r2": "The share of the target's variation that the model explains. 1 is perfect.",
    "r2_corr": "How closely predictions and true values follow a line. 1 is perfect.",
    "boosting": "Many small decision trees, each correcting those before it.",
    "forest|bagging": "The average of many decision trees.",
    "elastic_net": "A weighted sum of the columns, with the weights held back.",
    "logistic": "A weighted sum of the columns, turned into a probability.",
    "lda": "Straight boundaries between the classes, from their means and spread.",
    "gam": "A sum of one smooth curve for each column.",
    "naive_bayes": "A model that weighs each column's evidence on its own.",
    "knn": "A model that answers as the most similar training rows did.",
    "kernel_ridge": "A smooth model that answers by a row's likeness to the training rows.",
    "svm": "A model that answers by a row's likeness to the hardest training rows.",
    "neural_net": "Layers of weighted sums, which can learn curves and combinations of columns.",
}
_QUOTED = re.compile('"[^"]*"')


class Glossary:
    """It remembers which terms have been explained."""

    def __init__(self) -> None:
        self._unexplained = dict(_TERMS)

    def new_terms(self, blocks: Iterable[Block]) -> dict[str, str]:
        """The meanings of the terms that appear here for the first time, in their order."""
        # Whatever is in quotes is the user's own name for something.
        text = _QUOTED.sub("", " ".join(words for block in blocks for words in _words(block)))
        found = [
            (match.start(), term)
            for term in self._unexplained
            if (match := re.search(rf"\b({term})s?\b", text, re.IGNORECASE))
        ]
        return {term.partition("|")[0]: self._unexplained.pop(term) for _, term in sorted(found)}


def _words(block: Block) -> Iterable[str]:
    match block:
        case str():
            return [block]
        case Bullets():
            return block.items
        case Grid():
            ours = [block.columns.get(name, ()) for name in ("metric", "statistic", "model")]
            return [*block.columns, *(str(cell) for cells in ours for cell in cells)]
    return []
