"""GitHub's API, and nothing about reviewing."""
