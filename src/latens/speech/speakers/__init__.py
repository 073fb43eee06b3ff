"""Enrolling, identifying and verifying speakers. See docs/speakers.md."""
