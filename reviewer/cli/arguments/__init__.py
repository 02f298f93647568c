"""This package defines the commands and their flags. It imports little, so that `--help` is fast."""
