"""Files to tables, tables to files, and the container that models are saved in."""
