"""Linear dynamic segment models: a state-space system for each stretch of a sequence."""
