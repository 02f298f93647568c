"""Reads what a pull request's comments and markers say."""
