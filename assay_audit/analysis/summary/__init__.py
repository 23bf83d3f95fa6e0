"""The parts of a result that describe and do not judge."""
