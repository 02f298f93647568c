"""Runs git, and reads commits, diffs and files from git's objects."""
