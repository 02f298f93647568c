"""Benchmarks of speed, finding placement and review quality. Run one as `.venv/bin/python -m benchmarks.NAME`."""
