"""A change: its numbered lines, which of its files are reviewable, and the git tree behind it."""
