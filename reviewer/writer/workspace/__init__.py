"""Keeps the writer's edits apart from the user's files, and commits only the writer's."""
