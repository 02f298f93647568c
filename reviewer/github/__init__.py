"""Wraps GitHub's REST and GraphQL APIs. It contains no review logic."""
