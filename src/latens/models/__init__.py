"""Model families as immutable values with additive statistics. No files and no printing."""
