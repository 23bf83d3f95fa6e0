"""Auditing a likelihood that is printed for each record."""
