"""Fills in and checks JSON schemas as OpenAI's strict mode does."""


def fill(schema, given, root=None):
    """A value that fits `schema`: what `given` names, and the plainest value for the rest."""
    root = root or schema
    if "$ref" in schema:
        return fill(root["$defs"][schema["$ref"].rpartition("/")[2]], given, root)
    if "anyOf" in schema:
        others = [option for option in schema["anyOf"] if option != {"type": "null"}]
        return None if given is None and others != schema["anyOf"] else fill(others[0], given, root)
    kind = schema.get("type")
    if kind == "object":
        return {name: fill(inner, (given or {}).get(name), root) for name, inner in schema["properties"].items()}
    if kind == "array":
        return [fill(schema["items"], item, root) for item in given or []]
    if given is not None or isinstance(kind, list):
        return given
    return schema["enum"][0] if "enum" in schema else {"string": "n/a", "boolean": False}.get(kind, 1)


def is_strict(schema):
    if isinstance(schema, list):
        return all(map(is_strict, schema))
    if not isinstance(schema, dict):
        return True
    required = set(schema.get("required", ())) == set(schema.get("properties", ()))
    closed = required and schema.get("additionalProperties") is False
    return (closed or schema.get("type") != "object") and is_strict(list(schema.values()))
