"""A control stream's text, translated into a model."""
