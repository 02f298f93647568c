"""Reads the findings and other feedback on a pull request, has the writer act on them, and posts the answers."""
