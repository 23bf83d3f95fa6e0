"""The known mistakes, and the search among them."""
