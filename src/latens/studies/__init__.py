"""Experiments that train many models."""
