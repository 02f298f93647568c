"""Defines the commands and their flags. It imports little, so that `--help` is fast."""
