"""For scikit-learn's users: its searches on foldwise's engine, and our models as its estimators."""

from foldwise.sklearn.automatic import AutoClassifier, AutoRegressor
from foldwise.sklearn.fitted import as_estimator
from foldwise.sklearn.searches import GridSearchCV, RandomizedSearchCV

__all__ = ["AutoClassifier", "AutoRegressor", "GridSearchCV", "RandomizedSearchCV", "as_estimator"]
