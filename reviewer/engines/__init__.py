"""The engines, which send a request to a model over HTTP or through a coding agent, behind one protocol."""
