"""The estimates under other likelihoods than the one that was fitted."""
