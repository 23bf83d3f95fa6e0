"""The compiled loop. It is fixed code that reads a tape, and holds nothing of any model."""
