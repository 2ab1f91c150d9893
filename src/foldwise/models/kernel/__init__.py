"""Kernel ridge that learns a weight for each column."""
