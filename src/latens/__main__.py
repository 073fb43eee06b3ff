"""Run the command as ``python -m latens``."""

from latens.cli.main import run

run()
