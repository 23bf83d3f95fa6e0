"""Corrections to a control stream."""
