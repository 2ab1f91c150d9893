"""A pure plan, the one resampling loop, and the workers that run it."""
