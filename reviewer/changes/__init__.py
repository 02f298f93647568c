"""Builds a `Change` from a local repository or from a pull request."""
