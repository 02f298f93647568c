"""A change, an engine and the earlier findings make a review. Nothing here knows GitHub or an SDK."""
