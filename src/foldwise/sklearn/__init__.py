"""scikit-learn's searches on foldwise's engine. Change the import, and nothing else."""

from foldwise.sklearn.searches import GridSearchCV, RandomizedSearchCV

__all__ = ["GridSearchCV", "RandomizedSearchCV"]
