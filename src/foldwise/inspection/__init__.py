"""Which columns matter to a model."""
