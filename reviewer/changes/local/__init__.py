"""Builds a change from the user's own repository, including work that is not committed."""
