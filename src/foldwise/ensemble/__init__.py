"""A weighted blend of a study's candidates, chosen from their held-out predictions."""
