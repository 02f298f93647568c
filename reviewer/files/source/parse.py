"""Finds the definitions in source files: with tree-sitter where there is a grammar, and otherwise by keywords."""

import json
import logging
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from reviewer.files.source.languages import grammar_for
from reviewer.files.source.source_file import WORD, Definition, SourceFile, block_end
from reviewer.support import process
from reviewer.support.retry import Deadline

_logger = logging.getLogger(__name__)
_PARSER = Path(__file__).with_name("parser_process.py")
# Each grammar imports `importlib.resources`, which takes longer than most parses. Python before 3.15 ignores `-X`.
_PYTHON_OPTIONS = ("-I", "-S", "-X", "lazy_imports=all")
_MAX_PARSED_CHARACTERS = 600_000  # A syntax tree takes about 40 times the memory of its file.
_MAX_ATTEMPTS = 3
_SECONDS = 10
_KEYWORD_AND_NAME = re.compile(
    r"\s*(?:[a-z]+ ){0,4}?(?:(class|struct|interface|enum|trait|object|protocol)|defp?|fn|fun|func|function|sub)"
    r" +(?:\w+[.:])?(\w+)|(\w+)\(\) *\{"
)
_COMMENT_OR_STRING = re.compile(r""" "[^"{$]*" | '[^'{$]*' | (?:^|\s)(?:\#|//|--|/\*)(?:\s.*|$) """, re.VERBOSE)


def parse_files(files: Sequence[tuple[str, list[str]]]) -> list[SourceFile]:
    """Parses each (path, lines), and returns the files in the same order.

    A file that has no grammar, is too large, or makes the parser crash or hang is searched for keywords instead.
    """
    requests = {}
    for index, (path, lines) in enumerate(files):
        text = "\n".join(lines)
        if (grammar := grammar_for(path)) and 0 < len(text) <= _MAX_PARSED_CHARACTERS:
            requests[index] = json.dumps([grammar, text])
    answers = _run_parser(requests)
    parsed = []
    for index, (path, lines) in enumerate(files):
        if index in answers:
            parsed.append(_build_file(path, lines, json.loads(answers.pop(index))))
        else:
            parsed.append(_search_for_keywords(path, lines))
    return parsed


def _run_parser(requests: dict[int, str]) -> dict[int, bytes]:
    """Returns the parser's answers. If it dies, it is started again after the file that it was reading."""
    answers: dict[int, bytes] = {}
    waiting = list(requests)
    deadline = Deadline(_SECONDS)
    for _ in range(_MAX_ATTEMPTS):
        if not waiting or deadline.left <= 0:
            break
        done = process.run(
            [sys.executable, *_PYTHON_OPTIONS, str(_PARSER), *sys.path],
            stdin="\n".join(requests[index] for index in waiting).encode(),
            seconds=deadline.left,
        )
        rows = done.stdout.split(b"\n")[:-1]
        answers.update(zip(waiting, rows, strict=False))
        if done.code:
            _logger.debug("The parser ended with code %d. %s", done.code, done.stderr[-300:])
        waiting = waiting[len(rows) + 1 :]
    return answers


def _build_file(path: str, lines: list[str], answer: dict[str, Any]) -> SourceFile:
    imports = [range(first, last + 1) for first, last in answer["imports"]]
    import_starts = {statement.start for statement in imports}
    definitions = []
    for name, kind, first, last in answer["definitions"]:
        words = WORD.findall(name.partition("<")[0])  # The last word of `Cart::save` is the name.
        if words and first not in import_starts:
            definitions.append(Definition(words[-1], kind, first, max(first, last)))
    return SourceFile(path, lines, answer["code"].split("\n"), _drop_local_definitions(definitions), imports)


def _search_for_keywords(path: str, lines: list[str]) -> SourceFile:
    """Takes the word after a keyword such as `fun` or `class` for a definition, which ends with its indented block."""
    code = [_COMMENT_OR_STRING.sub("", line[:1000]) for line in lines]
    definitions = []
    imports = []
    for number, line in enumerate(code, 1):
        if line.lstrip().startswith("import "):
            imports.append(range(number, number + 1))
        elif match := _KEYWORD_AND_NAME.match(line):
            last = block_end(lines, number)
            definitions.append(Definition(match[2] or match[3], "type" if match[1] else "function", number, last))
    return SourceFile(path, lines, code, _drop_local_definitions(definitions), imports)


def _drop_local_definitions(definitions: Sequence[Definition]) -> list[Definition]:
    """Sorts definitions, outer ones first, and drops those inside a function, which no other code can use."""
    kept = []
    function_end = 0
    for definition in sorted(definitions, key=lambda found: (found.first, -found.last, found.kind != "function")):
        if definition.first > function_end:
            kept.append(definition)
            if definition.kind == "function":
                function_end = definition.last
    return kept
