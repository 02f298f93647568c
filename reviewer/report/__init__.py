"""Writes a run's result as Markdown, terminal text, JSON or SARIF."""
