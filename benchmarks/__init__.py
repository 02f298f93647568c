"""Measures of the product. Run one as `.venv/bin/python -m benchmarks.NAME`."""
