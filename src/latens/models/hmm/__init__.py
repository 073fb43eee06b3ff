"""Hidden Markov models, and the recursions that they share with state graphs."""
