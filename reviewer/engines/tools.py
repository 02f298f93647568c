"""The read-only tools that a model may call through an HTTP engine. Each result says what it left out."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import Field
from pydantic_core import from_json

from reviewer.engines.protocol import ModelOutput
from reviewer.files.source.source_file import WORD
from reviewer.git import search
from reviewer.git.command import GitError
from reviewer.git.definitions import find_definitions
from reviewer.git.search import InvalidPatternError, SearchHit, SearchResult
from reviewer.git.tree import MAX_FILE_BYTES, Tree
from reviewer.support.mask import mask
from reviewer.support.text import clip, count, limit_rows

MAX_TURNS = 8
_CALLS_PER_TURN = 12
LIMITS = f"The tools together may be used in {MAX_TURNS} turns, with up to {_CALLS_PER_TURN} calls in each."
_CHARACTERS_PER_TURN = 60_000
_RESULT_CHARACTERS = 19_000
_MAX_LINES = 400
_LINE_CHARACTERS = 2000
_HIT_CHARACTERS = 240
_CONTEXT_LINES = 2  # lines on each side of a hit
_HITS_WITH_CONTEXT = 15
_MAX_DEFINITIONS = 8
_MAX_LISTED = 300
_NOT_TEXT = f"it is binary, or over {MAX_FILE_BYTES // 10**6} MB"


# The docstrings and field descriptions of these four classes are sent to the model.
class ReadFile(ModelOutput):
    """Read numbered lines of a file, up to 400 at a time."""

    path: str
    start_line: int | None
    end_line: int | None
    before: bool | None = Field(description="True for the file as it was before the change.")

    def run(self, tree: Tree) -> str:
        """Returns the requested lines, or the reason why they cannot be shown."""
        path = _normalize_path(self.path)
        if self.before:
            return self._read_before(tree, path)
        if tree.has(path):
            return self._number_lines(tree.lines(path), tree.why_hidden(path) or _NOT_TEXT)
        if tree.existed_before(path):
            return "No such file after the change. Read it with `before`."
        return "No such file."

    def _read_before(self, tree: Tree, path: str) -> str:
        if not tree.existed_before(path):
            return "No such file before the change."
        return self._number_lines(tree.lines_before(path), f"it is excluded, secret or no plain file, or {_NOT_TEXT}")

    def _number_lines(self, lines: Sequence[str] | None, hidden_reason: str) -> str:
        if lines is None:
            return f"Not shown: {hidden_reason}."
        start = max(self.start_line or 1, 1)
        end = min(max(self.end_line or len(lines), start), len(lines))
        numbers = range(start, min(end + 1, start + _MAX_LINES))
        rows = limit_rows(
            (f"{number}  {_clip_around(lines[number - 1], _LINE_CHARACTERS)}" for number in numbers), _RESULT_CHARACTERS
        )
        if start + len(rows) <= end:
            rows.append(f"Cut short: continue from line {start + len(rows)}.")
        return "\n".join([f"The file has {len(lines)} lines.", *rows])


class Search(ModelOutput):
    """Find lines in the repository as it is after the change, lock files too. Letter case counts."""

    text: str
    path: str | None = Field(description="A file or folder, or null for everywhere.")
    regex: bool | None = Field(description="True if `text` is a Python regular expression, matched within each line.")

    def run(self, tree: Tree) -> str:
        """Returns the matching lines, and says which files were not searched."""
        under = _normalize_path(self.path or "")
        is_one_short_line = len(self.text) <= 500 and not {"\n", "\0"} & set(self.text)
        if not (self.text.strip() and is_one_short_line):
            return "Give one short line of text."
        if not tree.is_folder(under):
            if not tree.has(under):
                return "No such file or folder. `path` takes no wildcards."
            if tree.lines(under) is None:
                return f"Not searched: {tree.why_hidden(under) or _NOT_TEXT}."
        try:
            found = search.search(tree, self.text, under, bool(self.regex))
        except InvalidPatternError as error:
            return f"Not searched: the regular expression is not valid ({clip(str(error), 200)})."
        return _format_search_result(found)


class ReadDefinition(ModelOutput):
    """Read the definitions of a function, type or constant after the change, with their files and line numbers."""

    name: str = Field(description="Such as `save` or `Cart.save`.")
    path: str | None = Field(description="A file or folder, or null for everywhere.")

    def run(self, tree: Tree) -> str:
        """Returns the definitions. If there are none, it returns the lines with the name, which saves a turn."""
        under = _normalize_path(self.path or "")
        words = WORD.findall(self.name[:500].partition("(")[0])
        if not words:
            return "Give the name of a function, type or constant."
        if not (tree.is_folder(under) or tree.has(under)):
            return "No such file or folder. `path` takes no wildcards."
        found, unparsed = find_definitions(tree, words[-1], under, qualifier="".join(words[-2:-1]))
        if not found:
            lines = Search(text=words[-1], path=self.path, regex=False).run(tree)
            return f"No definition was found. A search for the name gives:\n{lines}"

        rows = []
        characters = (_RESULT_CHARACTERS - 3000) // min(len(found), _MAX_DEFINITIONS)
        for file, definition in found[:_MAX_DEFINITIONS]:
            numbers = file.lines_with_comment(definition)
            numbered = (f"{number}  {_clip_around(file.lines[number - 1], _HIT_CHARACTERS)}" for number in numbers)
            shown = limit_rows(numbered, characters)
            rows += [f"{_escape_path(file.path)}:{definition.first}-{definition.last}", *shown]
            if len(shown) < len(numbers):
                rows.append(f"Cut short: continue from line {numbers[len(shown)]} with `read_file`.")
        if others := [f"{_escape_path(file.path)}:{other.first}" for file, other in found[_MAX_DEFINITIONS:]]:
            rows.append(f"Not shown: {len(others)} more, at {clip(', '.join(others), 1500)}")
        if unparsed:
            rows.append(f"Not searched: {count(unparsed, 'more file')} with this name. Narrow the path.")
        return "\n".join(rows)


class ListFiles(ModelOutput):
    """List the files under a folder, as they are after the change."""

    path: str | None = Field(description="A folder, or null for the root.")

    def run(self, tree: Tree) -> str:
        """Returns the paths under the folder, or only its first level if there are too many."""
        under = _normalize_path(self.path or "")
        if not (tree.is_folder(under) or tree.has(under)):
            return "No such folder. `path` takes no wildcards."
        files = tree.files_under(under)
        shown = [path for path in files if tree.shows(path)]
        names = shown
        if len(shown) > _MAX_LISTED:
            names = _summarize_folder(shown, under)
        rows = limit_rows([_escape_path(name) for name in names[:_MAX_LISTED]], _RESULT_CHARACTERS)
        if len(rows) < len(names):
            rows.append(f"Cut short: {len(names) - len(rows)} more are not listed.")
        if hidden := len(files) - len(shown):
            rows.append(f"Not listed: {count(hidden, 'excluded or secret file')}.")
        return "\n".join(rows) or "No files."


_TOOLS: dict[str, type[ReadFile | ReadDefinition | Search | ListFiles]] = {
    "read_file": ReadFile,
    "read_definition": ReadDefinition,
    "search": Search,
    "list_files": ListFiles,
}


@functools.cache
def definitions() -> list[dict[str, Any]]:
    """Returns the name, description and JSON schema of each tool."""
    defined: list[dict[str, Any]] = []
    for name, tool in _TOOLS.items():
        schema = tool.model_json_schema()
        description = schema.pop("description")
        if not defined:
            description += f" {LIMITS}"
        defined.append({"name": name, "description": description, "parameters": schema, "strict": True})
    return defined


def run_turn(tree: Tree, calls: list[tuple[str, str]]) -> list[str]:
    """Runs one turn's (name, arguments) calls and returns a result of limited size for each.

    An invalid call gets an explanation as its result. It never raises an exception.
    """
    results: list[str] = []
    for name, arguments in calls:
        if len(results) >= _CALLS_PER_TURN or sum(len(result) for result in results) > _CHARACTERS_PER_TURN:
            results.append("Too much for one turn: ask again.")
        else:
            results.append(mask(_run_tool(tree, name, arguments)))
    return results


def _run_tool(tree: Tree, name: str, arguments: str) -> str:
    try:
        tool = _TOOLS[name]
        call = tool.model_validate({**dict.fromkeys(tool.model_fields), **from_json(arguments)})
    except (KeyError, TypeError, ValueError):
        return "No such tool, or wrong arguments."
    try:
        return call.run(tree)
    except GitError:
        return "The repository could not be read just now."


def _format_search_result(found: SearchResult) -> str:
    context_lines = 0
    if len(found.hits) <= _HITS_WITH_CONTEXT:
        context_lines = _CONTEXT_LINES
    all_rows = list(_format_hits(found.hits, context_lines))
    rows = limit_rows(all_rows, _RESULT_CHARACTERS - 1000)
    caveats = []
    if found.has_more or len(rows) < len(all_rows):
        caveats.append("Cut short: there are more. Narrow the text or the path.")
    if found.ran_out_of_time:
        caveats.append(
            f"The search was stopped after {search.TIME_LIMIT_SECONDS} seconds. "
            "Narrow the path, or simplify the pattern."
        )
    if found.too_large:
        names = clip(", ".join(_escape_path(path) for path in found.too_large), 500)
        caveats.append(f"Not searched, for their size (try one as `path`): {names}")
    if found.hidden_count:
        caveats.append(f"Not searched: {count(found.hidden_count, 'excluded or secret file')}.")
    if caveats and not rows:
        rows = ["Nothing found in what was searched."]
    return "\n".join([*rows, *caveats]) or "No match."


def _format_hits(hits: Sequence[SearchHit], context_lines: int) -> Iterator[str]:
    """Formats hits as grep does: `path:12: a hit`, `path-13- a context line`, and `--` between groups."""
    columns = {(hit.path, hit.line): hit.column for hit in hits}
    last_path = None
    last_line = 0
    for hit in hits:
        first = max(hit.line - context_lines, 1)
        if hit.path == last_path and first <= last_line + 1:
            first = last_line + 1
        elif context_lines and last_path is not None:
            yield "--"
        last_path = hit.path
        last_line = min(hit.line + context_lines, len(hit.lines))
        for number in range(first, last_line + 1):
            text = hit.lines[number - 1]
            column = columns.get((hit.path, number))
            if column is None:
                yield f"{_escape_path(hit.path)}-{number}- {_clip_around(text, _HIT_CHARACTERS)}"
            else:
                yield f"{_escape_path(hit.path)}:{number}: {_clip_around(text, _HIT_CHARACTERS, column)}"


def _clip_around(text: str, limit: int, column: int = 0) -> str:
    """Shortens a line to `limit` characters that include the one at `column`."""
    if len(text) <= limit:
        return text
    start = max(column - limit // 2, 0)
    return f"{text[start : start + limit]} [cut from a line of {len(text):,} characters]"


def _summarize_folder(paths: Sequence[str], folder: str) -> list[str]:
    """Lists the folder's subfolders, each with its number of files, and then its own files."""
    sizes: Counter[str] = Counter()
    files = []
    for path in paths:
        if (end := path.find("/", len(folder) + 1)) >= 0:
            sizes[path[: end + 1]] += 1
        else:
            files.append(path)
    return [f"{name} ({count(size, 'file')})" for name, size in sizes.items()] + files


def _escape_path(path: str) -> str:
    return path.replace("\n", "\\n")


def _normalize_path(path: str) -> str:
    return "/".join(name for name in path.split("/") if name not in ("", "."))
