"""Has a second model call check, rank and merge the findings."""
