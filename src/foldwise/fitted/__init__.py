"""A fitted model in use: predicting new rows, and scoring labelled ones."""
