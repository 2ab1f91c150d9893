"""Text, HTML and plots, made from tables and arrays."""
