"""The audit of a whole analysis: many runs, and how they compare."""
