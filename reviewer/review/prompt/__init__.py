"""Builds the text that is sent to a model. The fixed instructions are in `instructions/`."""
