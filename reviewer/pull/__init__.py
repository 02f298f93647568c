"""Runs on one pull request: reads its state, reviews it, and publishes the result."""
