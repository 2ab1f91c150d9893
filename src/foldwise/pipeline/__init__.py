"""Steps and a model together: as a recipe, and once fitted."""
