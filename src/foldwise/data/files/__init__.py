"""Read a table from a file, as people and spreadsheets save it."""
