"""The word recognizer: training, recognition and evaluation."""
