"""Finds the definitions, imports and names in source code."""
