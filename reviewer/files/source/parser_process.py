"""Parses files with tree-sitter in a child process, so that a grammar that crashes or hangs cannot end the review.

Its arguments are the folders to import from. It answers each line of JSON on standard input with one line of JSON. To
start quickly, it imports nothing from `reviewer`, and loads a grammar only when a file needs it.
"""

import functools
import importlib
import json
import signal
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Parser, Query

_SECONDS_PER_FILE = 2
_BLANKS = bytes(byte if byte in b"\r\n\t" else ord(" ") for byte in range(256))


@functools.cache
def _load_grammar(module: str, query: str, function: str) -> "tuple[Parser, Query]":
    from tree_sitter import Language, Parser, Query

    language = Language(getattr(importlib.import_module(module), function)())
    return Parser(language), Query(language, query)


def _parse(text: str, parser: "Parser", query: "Query") -> dict[str, object]:
    """Returns a file's definitions, its imports, and its text with spaces in place of comments and strings."""
    from tree_sitter import QueryCursor

    source = text.encode(errors="replace")
    code = bytearray(source)
    definitions = []
    imports = []
    for _, captures in QueryCursor(query).matches(parser.parse(source).root_node):
        for kind, (node, *_) in captures.items():
            if kind == "text":
                code[node.start_byte : node.end_byte] = source[node.start_byte : node.end_byte].translate(_BLANKS)
                continue
            first = node.start_point[0] + 1
            last = node.end_point[0] + bool(node.end_point[1])  # A node may end with its line break.
            if kind == "import":
                imports.append((first, last))
            elif kind not in ("name", "callee"):
                name = captures["name"][0]
                definitions.append((source[name.start_byte : name.end_byte].decode(), kind, first, last))
    return {"definitions": definitions, "imports": imports, "code": code.decode(errors="replace")}


def main() -> None:
    """Answers each request on standard input."""
    sys.path += sys.argv[1:]
    for line in sys.stdin.buffer:
        grammar, text = json.loads(line)
        parser, query = _load_grammar(*grammar)
        signal.alarm(_SECONDS_PER_FILE)  # With no handler, this ends the process even inside the parser's C code.
        print(json.dumps(_parse(text, parser, query)), flush=True)
        signal.alarm(0)


if __name__ == "__main__":
    main()
