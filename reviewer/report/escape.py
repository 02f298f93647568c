"""Escapes text from a model or a pull request, so that GitHub renders it as text and nothing else."""

import re

from reviewer.support.text import ZERO_WIDTH_SPACE, one_line, printable

MARKER_PREFIX = "codex-review:"

_FENCE = re.compile(r"( {0,3})(`{3,}(?=[^`]*$)|~{3,})\s*([\w+#-]*)\s*(.*)")
_BACKTICKS = re.compile("`+")
_LONG_RUN = re.compile("`{40}(?=`)")  # GitHub's parser counts a span's backticks up to 80, and a fence's up to 255
_MAX_SPAN_BACKTICKS = 8
# Mentions, HTML, entities, escapes, links, images, references to issues, headings, fences, alerts and $`maths`$.
_ACTIVE_SYNTAX = re.compile(
    r"(?i)[@<](?![ =])|[\\#]|&(?=[\w#])|\](?=[(:\[])|:(?=//)|www(?=\.)|gh(?=-\d)|~(?=~)|\[(?=!)|\$$"
)
_UNDERLINE = re.compile(r"^([\s>]*)(?=[-=:|][-=:|\s]*$)")  # would turn the line above into a heading or a table
_RENDERED_LANGUAGES = ("suggestion", "mermaid", "geojson", "topojson", "stl", "math")


def escape_code(text: str) -> str:
    """Makes text safe to put inside a code span or block. Nearly all text is returned unchanged."""
    return _LONG_RUN.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", _escape_markers(printable(text)))


def code_span(text: str) -> str:
    """Returns the text as an inline code span."""
    text = escape_code(text).replace("\n", "\ufffd") or " "
    ticks = "`" * (_longest_backtick_run(text) + 1)
    if "`" in text:
        text = f" {text} "
    return f"{ticks}{text}{ticks}"


def code_block(text: str, language: str = "") -> str:
    """Returns the text as a fenced code block that nothing inside it can close."""
    text = escape_code(text)
    fence = "`" * max(3, _longest_backtick_run(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def escape_inline(text: str) -> str:
    """Returns the text as one line of Markdown, in which only emphasis and code spans take effect."""
    return _escape_line(one_line(text))


def escape_markdown(text: str) -> str:
    """Escapes Markdown so that only emphasis, lists and code take effect, and closes every code block.

    This function decides what is code and writes it unambiguously, so GitHub's parser cannot read it differently.
    """
    rows = iter(printable(text).split("\n"))
    escaped = []
    for row in rows:
        opening = _FENCE.match(row)
        if not opening:
            escaped.append(_escape_line(row))
            continue
        indent, fence, language, rest = opening.groups()
        block = [rest] if rest else []
        if language.lower().startswith(_RENDERED_LANGUAGES):
            language = ""
        for inner in rows:
            is_closing_fence = inner.strip().startswith(fence) and not inner.strip().strip(fence[0])
            if is_closing_fence:
                break
            block.append(inner.removeprefix(indent))
        escaped.append(code_block("\n".join(block), language))
    return "\n".join(escaped)


def unescape_markdown(markdown: str) -> str:
    """Removes the escapes that this module adds."""
    return markdown.replace(f"{ZERO_WIDTH_SPACE}\\`", "`").replace(ZERO_WIDTH_SPACE, "")


def _escape_line(row: str) -> str:
    """Escapes everything in a line except its code spans."""
    runs = list(_BACKTICKS.finditer(row))
    # A span ends at the next run of backticks of the same length. One backward pass finds them all in linear time.
    closing_run: dict[int, re.Match[str] | None] = {}
    next_of_length: dict[int, re.Match[str]] = {}
    for run in reversed(runs):
        closing_run[run.start()] = next_of_length.get(len(run[0]))
        next_of_length[len(run[0])] = run
    pieces = []
    position = 0
    for run in runs:
        closing = closing_run[run.start()]
        if closing and run.start() >= position and len(run[0]) <= _MAX_SPAN_BACKTICKS:
            pieces.append(_escape_plain_text(row[position : run.start()]))
            pieces.append(row[run.start() : closing.end()])
            position = closing.end()
    pieces.append(_escape_plain_text(row[position:]))
    return _escape_markers(_UNDERLINE.sub(rf"\1{ZERO_WIDTH_SPACE}", "".join(pieces)))


def _escape_plain_text(text: str) -> str:
    return _ACTIVE_SYNTAX.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", text).replace("`", f"{ZERO_WIDTH_SPACE}\\`")


def _escape_markers(text: str) -> str:
    """Stops quoted text from being read as one of our hidden markers."""
    return text.replace(MARKER_PREFIX, f"{MARKER_PREFIX[:-1]}{ZERO_WIDTH_SPACE}:")


def _longest_backtick_run(text: str) -> int:
    return max((len(run) for run in _BACKTICKS.findall(text)), default=0)
