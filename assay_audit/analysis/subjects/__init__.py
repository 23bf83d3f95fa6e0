"""Auditing a likelihood that is printed for each subject, or in total."""
