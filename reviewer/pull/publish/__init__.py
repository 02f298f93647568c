"""Writes to a pull request: the review, answers to replies, the label, the status and the error comment."""
