"""State graphs, and the search for the best path through them."""
