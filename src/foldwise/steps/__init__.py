"""Preparation, learned inside each fold."""
