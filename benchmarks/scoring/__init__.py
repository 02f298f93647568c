"""Parts of the `quality` benchmark, which compares a review's findings with known issues."""
