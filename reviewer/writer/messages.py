"""Builds the texts that are posted in the user's name: commit messages and pull request descriptions."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence

from reviewer.report.escape import escape_inline, escape_markdown, unescape_markdown
from reviewer.support.text import clip, clip_line, printable

UNFINISHED_HEADING = "### Not finished by the writer"  # later runs look for this text in pull requests
_UNFINISHED_HINT = "`codex-review merge` and `ship --merge` do not merge until each of these is ticked."
_MAX_SUBJECT_CHARACTERS = 200
_MAX_BODY_CHARACTERS = 4000

# Invisible characters that Unicode counts as letters or marks. The others are in its category `Cf`.
_INVISIBLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_MENTION = re.compile(r"(?<![A-Za-z0-9@])@+(?=\w)")
_SKIP_CI = re.compile(r"\[((?:skip|no)[ _-]+\w+|\w+[ _-]+skip)\]", re.IGNORECASE)
_SKIP_CHECKS = re.compile(r"(skip)-(checks)", re.IGNORECASE)
_CLOSING_KEYWORD = re.compile(
    r"\b(?:clos(?:e[sd]?)|fix(?:e[sd])?|resolve[sd]?)[*_]*:?[\s*_]*"
    r"(?=(?:[\w.-]+/[\w.-]+)?#\d|GH-\d|https?://\S+/(?:issues|pull)/\d)",
    re.IGNORECASE,
)
_ATTRIBUTION_LINE = re.compile(r"^[^\w\n]*(?:signed.off.by|[\w-]+ed-by) *:.*\n?", re.IGNORECASE | re.MULTILINE)
_TRAILERS = re.compile(r"(?:(?:[\w-]+|BREAKING CHANGE): .+(?:\n|\Z))+")
_HTML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_CHECKED_BOX = re.compile(r"^(\s*[-*+] )\[[xX]\]")


def sanitize(text: str) -> str:
    """Removes invisible characters, and rewrites whatever would skip CI, close an issue or mention somebody."""
    text = "".join(character for character in printable(text) if unicodedata.category(character) != "Cf")
    text = _MENTION.sub("", _INVISIBLE.sub("", text))
    text = _SKIP_CHECKS.sub(r"\1 \2", _SKIP_CI.sub(r"(\1)", text))
    return _CLOSING_KEYWORD.sub(lambda keyword: f"{keyword[0].rstrip()} issue ", text)


def subject_line(proposed: str) -> str:
    """Turns proposed text into a safe, one-line commit subject or pull request title."""
    return clip_line(sanitize(" ".join(proposed.split())), _MAX_SUBJECT_CHARACTERS)


def commit_body(proposed: str) -> str:
    """Turns proposed text into a safe commit body.

    Lines such as `Signed-off-by` and `Reviewed-by` are removed, because only the person named can add them.
    """
    return clip(_ATTRIBUTION_LINE.sub("", sanitize(proposed)).strip(), _MAX_BODY_CHARACTERS)


def commit_message(subject: str, body: str, reference: str) -> str:
    """Joins the parts of a commit message.

    `reference` says what the commit is for. Trailers go into the last paragraph, where git looks for them.
    """
    *earlier, last = re.split(r"\n\s*\n", body)
    paragraphs = [subject, *earlier]
    trailers = []
    for paragraph in (last, reference):
        if _TRAILERS.fullmatch(paragraph):
            trailers.append(paragraph)
        else:
            paragraphs.append(paragraph)
    paragraphs.append("\n".join(trailers))
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)


def pull_description(summary: str, *, template: str, filled: str, unfinished: Sequence[str], issue: int) -> str:
    """Builds a pull request's description from `filled`, the template as the writer filled it in.

    If the writer ignored the template, the description is `summary` followed by the blank template.
    """
    template = _clean_template(template)
    filled = _clean_template(filled)
    stripped_lines = [line.strip() for line in template.split("\n")]
    template_lines = {line for line in stripped_lines if line and not line.startswith(("```", "~~~"))}

    def is_from_template(line: str) -> bool:
        return _CHECKED_BOX.sub(r"\1[ ]", line).strip() in template_lines

    if not any(is_from_template(line) for line in filled.split("\n")):
        filled = f"{sanitize(summary)}\n\n{template}"
    blocks = []
    for from_template, lines in itertools.groupby(filled.split("\n"), is_from_template):
        text = "\n".join(lines)
        if not from_template:  # only the template's own lines keep their headings and links
            text = escape_markdown(text)
        blocks.append(text)
    sections = ["\n".join(blocks).strip(), format_unfinished(unfinished), f"Closes #{issue}"]
    return "\n\n".join(section for section in sections if section)


def _clean_template(text: str) -> str:
    return sanitize(_HTML_COMMENT.sub("", text))


def format_unfinished(items: Sequence[str]) -> str:
    """Formats unfinished work as a task list.

    Without a checkbox, an item that starts with "Fixed F-..." would be parsed as an answer.
    """
    if not items:
        return ""
    boxes = [f"- [ ] {escape_inline(sanitize(item))}" for item in items]
    return "\n".join([UNFINISHED_HEADING, "", _UNFINISHED_HINT, "", *boxes])


def parse_unfinished(posts: Iterable[str]) -> list[str]:
    """Returns the unchecked items of the lists of unfinished work in these posts."""
    items = []
    for post in posts:
        section = post.partition(UNFINISHED_HEADING)[2].partition("\n#")[0]
        items += re.findall(r"(?m)^[-*] \[ \] (.*?)\s*$", section)
    return list(dict.fromkeys(unescape_markdown(item) for item in items))
