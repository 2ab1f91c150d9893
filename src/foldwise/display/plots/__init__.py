"""Plots. Each takes arrays and an optional matplotlib `Axes`, and returns the `Axes`."""
