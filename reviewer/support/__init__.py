"""The plumbing that every other package uses: errors, processes, retries, logging and masking."""
