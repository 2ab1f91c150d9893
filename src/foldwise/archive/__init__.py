"""The saved format: JSON and plain arrays in a zip file. Nothing in it is pickled."""
