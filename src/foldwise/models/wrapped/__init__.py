"""scikit-learn estimators as models, sharing work wherever the answer stays the same."""
