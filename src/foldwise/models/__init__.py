"""The models. Call one to fix or tune its parameters; give its name for a default search."""

from foldwise.models.bayes import naive_bayes
from foldwise.models.boosting.family import boosting
from foldwise.models.constant import baseline
from foldwise.models.kernel.ridge import kernel_ridge
from foldwise.models.linear.classifiers import lda, logistic
from foldwise.models.linear.elastic_net import elastic_net
from foldwise.models.linear.gam import gam
from foldwise.models.linear.least_squares import linear, robust
from foldwise.models.neighbours.knn import knn
from foldwise.models.neural import neural_net
from foldwise.models.svm.family import svm
from foldwise.models.trees.cart import tree
from foldwise.models.trees.forest import bagging, forest
from foldwise.models.wrapped.estimator import wrap

__all__ = [
    "bagging",
    "baseline",
    "boosting",
    "elastic_net",
    "forest",
    "gam",
    "kernel_ridge",
    "knn",
    "lda",
    "linear",
    "logistic",
    "naive_bayes",
    "neural_net",
    "robust",
    "svm",
    "tree",
    "wrap",
]
