"""Reviews a change: plans the work, asks a model for findings, and has the judge verify them.

Nothing in this package imports GitHub's client or a model provider's SDK.
"""
