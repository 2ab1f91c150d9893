"""Tuning, its result, and the fitted model."""
