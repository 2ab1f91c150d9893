"""The models. Call one to fix or tune its parameters; give its name for a default search."""

from foldwise.models.constant import baseline
from foldwise.models.neighbours.knn import knn
from foldwise.models.trees.forest import bagging, forest
from foldwise.models.wrapped import wrap

__all__ = ["bagging", "baseline", "forest", "knn", "wrap"]
