"""Shapley values, effects and drift, for anything that predicts."""
