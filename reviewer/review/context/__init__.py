"""Chooses the unchanged code that is sent along with a diff."""
