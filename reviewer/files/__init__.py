"""Decides what kind of file a file is, and what a model may be shown of it."""
