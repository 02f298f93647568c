"""Codex reviews every pull request."""
