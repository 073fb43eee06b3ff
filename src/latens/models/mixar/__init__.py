"""Mixtures of autoregressions, whose weights depend on the past through softmax gates."""
