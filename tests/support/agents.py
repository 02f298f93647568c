"""Helpers for the tests of the `codex` and `claude` engines."""

from types import SimpleNamespace

from reviewer.engines.protocol import Request


def request(folder=None, instructions="Our rules.", text="The change.", field="summary"):
    schema = {"type": "object", "properties": {field: {"type": "string"}}}
    schema |= {"required": [field], "additionalProperties": False}
    return Request(instructions, text, schema, folder and SimpleNamespace(export=lambda: folder))


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder
