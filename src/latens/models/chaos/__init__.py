"""The invariants of an attractor, from one observed series."""
