"""The commands that run a coding agent ("the writer") on the user's machine, and those that answer findings."""
