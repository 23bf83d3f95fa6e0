"""Corrections of a user's files: where a finding stands in them, and the text that mends it."""
