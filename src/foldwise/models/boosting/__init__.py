"""Gradient boosting on histograms, with symmetric or free trees."""
