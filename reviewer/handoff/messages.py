"""The texts that go out under the user's name: commit messages, and the pull request's title and description."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence

from reviewer.core.phrasing import clip, short_line
from reviewer.report.text import inline, printable, prose, restored

UNFINISHED = "### Not finished by the writer"  # stored user data
_TICK_THEM = "`codex-review ship --merge` waits until each of these is ticked."
_SUBJECT_CHARACTERS = 200
_BODY_CHARACTERS = 4000

# Those that Unicode counts as letters or marks. Its category `Cf` holds the others.
_BLANKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_MENTION = re.compile(r"(?<![A-Za-z0-9@])@+(?=\w)")
_SKIP_CI = re.compile(r"\[((?:skip|no)[ _-]+\w+|\w+[ _-]+skip)\]", re.IGNORECASE)
_SKIP_CHECKS = re.compile(r"(skip)-(checks)", re.IGNORECASE)
_CLOSING = re.compile(
    r"\b(?:clos(?:e[sd]?)|fix(?:e[sd])?|resolve[sd]?)[*_]*:?[\s*_]*"
    r"(?=(?:[\w.-]+/[\w.-]+)?#\d|GH-\d|https?://\S+/(?:issues|pull)/\d)",
    re.IGNORECASE,
)
_IN_SOMEBODYS_NAME = re.compile(r"^[^\w\n]*(?:signed.off.by|[\w-]+ed-by) *:.*\n?", re.IGNORECASE | re.MULTILINE)
_TRAILERS = re.compile(r"(?:(?:[\w-]+|BREAKING CHANGE): .+(?:\n|\Z))+")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_TICKED = re.compile(r"^(\s*[-*+] )\[[xX]\]")


def inert(text: str) -> str:
    """The text in visible characters, so that it skips no CI, closes no issue and mentions nobody."""
    text = "".join(character for character in printable(text) if unicodedata.category(character) != "Cf")
    text = _MENTION.sub("", _BLANKS.sub("", text))
    text = _SKIP_CHECKS.sub(r"\1 \2", _SKIP_CI.sub(r"(\1)", text))
    return _CLOSING.sub(lambda keyword: f"{keyword[0].rstrip()} issue ", text)


def subject_line(proposed: str) -> str:
    return short_line(inert(" ".join(proposed.split())), _SUBJECT_CHARACTERS)


def commit_body(proposed: str) -> str:
    """Without lines such as `Signed-off-by` and `Reviewed-by`: only that person can say so."""
    return clip(_IN_SOMEBODYS_NAME.sub("", inert(proposed)).strip(), _BODY_CHARACTERS)


def commit_message(subject: str, body: str, reference: str) -> str:
    """`reference` says what the commit is for. Trailers go into the last paragraph, where git looks for them."""
    *opening, last = re.split(r"\n\s*\n", body)
    paragraphs, trailers = [subject, *opening], []
    for paragraph in (last, reference):
        if _TRAILERS.fullmatch(paragraph):
            trailers.append(paragraph)
        else:
            paragraphs.append(paragraph)
    return "\n\n".join(filter(None, [*paragraphs, "\n".join(trailers)]))


def description(summary: str, template: str, filled: str, unfinished: Sequence[str], issue: int) -> str:
    """`filled` is the template as the writer filled it in."""
    template, filled = _form(template), _form(filled)
    form_lines = {line.strip() for line in template.split("\n") if re.match(r"(?!\s*(```|~~~)).*\S", line)}

    def is_of_the_form(line: str) -> bool:
        return _TICKED.sub(r"\1[ ]", line).strip() in form_lines

    if not any(map(is_of_the_form, filled.split("\n"))):
        filled = f"{inert(summary)}\n\n{template}"
    blocks = []
    for are_of_the_form, lines in itertools.groupby(filled.split("\n"), is_of_the_form):
        text = "\n".join(lines)
        if not are_of_the_form:  # the team's own lines keep their headings and links
            text = prose(text)
        blocks.append(text)
    sections = ["\n".join(blocks).strip(), unfinished_list(unfinished), f"Closes #{issue}"]
    return "\n\n".join(filter(None, sections))


def _form(text: str) -> str:
    return inert(_COMMENT.sub("", text))


def unfinished_list(items: Sequence[str]) -> str:
    """A task list. Its boxes also keep an item from being read as an answer to a finding."""
    if not items:
        return ""
    boxes = [f"- [ ] {inline(inert(item))}" for item in items]
    return "\n".join([UNFINISHED, "", _TICK_THEM, "", *boxes])


def still_unfinished(posts: Iterable[str]) -> list[str]:
    """The items of `unfinished_list` that nobody has ticked."""
    items = []
    for post in posts:
        section = post.partition(UNFINISHED)[2].partition("\n#")[0]
        items += re.findall(r"(?m)^[-*] \[ \] (.*?)\s*$", section)
    return list(dict.fromkeys(map(restored, items)))
