"""Sequences with hidden structure."""

__version__ = "0.1.0"
