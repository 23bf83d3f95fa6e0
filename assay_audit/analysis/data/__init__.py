"""Faults that the data show without a fit."""
