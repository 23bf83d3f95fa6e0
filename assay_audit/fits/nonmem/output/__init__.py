"""What a run printed: the listing, the .ext and .phi files, and the tables."""
