"""Gaussian mixtures: the emissions of an HMM, or a density of their own."""
