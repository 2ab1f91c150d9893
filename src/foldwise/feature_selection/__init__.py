"""Which columns to keep: redundancy, elimination and subset search."""
