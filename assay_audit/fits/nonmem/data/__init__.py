"""The data set, as events."""
