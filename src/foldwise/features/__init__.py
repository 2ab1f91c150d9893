"""Which columns matter: importance, redundancy, elimination and subset search."""
