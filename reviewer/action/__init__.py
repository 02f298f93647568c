"""The GitHub Action's entry point: it reads the event and the inputs, starts a run, and writes the outputs."""
