"""Tables in: reading files, fixing each column's role and type, and taking rows."""
