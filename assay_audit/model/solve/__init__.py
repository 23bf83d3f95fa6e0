"""A program becomes a tape of instructions, which one compiled loop runs along the rows.

Python writes the tape: `routines`, `linear`, `eigen`, `algebra`, `derivatives` and `assembly`.
`tape` and `layout` are what both sides agree on. `loop` holds the compiled side.
"""
