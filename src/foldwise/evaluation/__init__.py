"""How good predictions are, with an interval on every figure."""
