"""The runner's side: from an event to a run, and from a review to outputs."""
