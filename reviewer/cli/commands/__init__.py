"""Has one module for each command. Each has a `run(session)` function that returns the exit code."""
