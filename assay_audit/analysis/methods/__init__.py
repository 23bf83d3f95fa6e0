"""How a fit treats BQL records, whatever the tool, and the named method that this is."""
