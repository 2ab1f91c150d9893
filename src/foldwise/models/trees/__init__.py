"""Trees and forests, on one grower."""
