"""A small corpus of synthetic voices. The test list has none of the training voices."""

from pathlib import Path

TRAINING_LIST = Path(__file__).parent / "recordings" / "train.csv"
TEST_LIST = TRAINING_LIST.with_name("test.csv")
