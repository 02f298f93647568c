"""Reads and writes the keywords with which people answer a finding: `Fixed`, `Skipped: REASON`, `Reopen: REASON`."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.github.models import Post
from reviewer.pull.state.markers import has_marker
from reviewer.pull.state.slash_commands import parse_command
from reviewer.report.escape import escape_inline, unescape_markdown
from reviewer.support.text import clip

# The writer's answers are posted under a person's login, and end with this. Later runs parse it, so it cannot change.
SIGNATURE = "(the writer model)"

_REASON_CHARACTERS = 1000
_ID = re.compile(r"(?<![0-9a-z-])F-[0-9a-f]{8}(?![0-9a-z])", re.IGNORECASE)
# A line's first word, perhaps in a list or in bold, and the ids that it names.
_KEYWORD = re.compile(
    rf"""[ \t*_]* (?:(?:[-+]|\d+[.)])[ ][ *_]*)? (?P<word>fixed|skipped|reopen(?:ed)?) [*_]*+
    (?P<ids> (?:(?:,|[ ]and)? [ \t]+ [`*_]* {_ID.pattern} [`*_]*)*+ ) (?P<rest>.*)""",
    re.IGNORECASE | re.VERBOSE,
)
# "Skipped tests hide this", "Fixed-size buffers" and "Fixed where?" are not answers.
_BEFORE_A_REASON = re.compile(r"(?i)(?:\s*[:\uff1a,.;\u2013\u2014]|\s+-+|\s+(?=(?:because|since|as)\b))[*_]*")
_AFTER_FIXED = re.compile(
    r"[.!:,;\u2013\u2014]|\s+[^\w\s]|\s*$|\s+(?:in|by|via|now|with|it|this|that|here|thanks|[0-9a-f]{7,40})\b",
    re.IGNORECASE,
)
_QUESTION = re.compile(r"[^.!]*\?")
# A tool's count of results: "Skipped: 2", "Skipped: 2 tests", "Fixed: 0, Failed: 1".
_RESULT_COUNT = re.compile(r"\s*:[*_\s]*\d{1,6}(?: ?[^\W\d]+)?(?:[\W\d]*$|\W+\w[\w ]*: *\d)")
_CODE = re.compile(
    r"""^[ \t]*(?:(?:[-+*]|\d+[.)])[ ]+)? (?P<fence>`{3,}+(?![^\n]*`)|~{3,}+) .*? (?:^[ \t]*(?P=fence)[`~]*[ \t]*$|\Z)
    | ^[ \t]* (?:<[^\n`]*)? <(?P<tag>pre|code)\b .*? (?:</(?P=tag)>|\Z)
    | ^[ \t]* <!-- .*? (?:-->|\Z)
    | (?:\A|(?<=\n\n)) (?:(?:[ ]{4}|\t)(?![ \t]*(?:[-+*]|\d+[.)])[ ])[^\n]*\n?)+  # an indented block""",
    re.IGNORECASE | re.MULTILINE | re.DOTALL | re.VERBOSE,
)


class KeywordAnswer(NamedTuple):
    """One use of a keyword: the finding that it is about, the comment that holds it, and what it decides."""

    finding: str
    post: Post
    decision: Decision


def is_by_writer(post: Post) -> bool:
    """True if the coding agent posted this. Only the last line decides, so no reason can make it pass for a person."""
    last_line = unescape_markdown(post.body).rstrip().rpartition("\n")[2]
    return last_line.endswith(SIGNATURE) and not last_line.lstrip().startswith(">")  # a person may quote the writer


@functools.cache
def parse_answers(post: Post, thread_finding: str | None = None) -> tuple[KeywordAnswer, ...]:
    """Returns the keyword answers in a comment, whether or not its author has write access.

    In the thread of the finding `thread_finding`, an answer needs no id.
    """
    return tuple(_answers_in(post, thread_finding))


def _answers_in(post: Post, thread_finding: str | None) -> Iterator[KeywordAnswer]:
    if has_marker(post.body):  # the reviewer's own post, perhaps under a person's token
        return
    role = Role.WRITER if is_by_writer(post) else Role.PERSON
    for line in _prose_lines(post.body):
        keyword = _KEYWORD.match(line.text)
        if keyword and (meaning := _read_meaning(keyword, line)):
            reason = meaning.reason.removesuffix(SIGNATURE).strip()
            decision = Decision(meaning.kind, role, clip(reason, _REASON_CHARACTERS), post.author)
            for id_ in _find_ids(keyword["ids"]) or filter(None, [thread_finding]):
                yield KeywordAnswer(id_, post, decision)


@functools.cache
def find_mentions(post: Post) -> tuple[str, ...]:
    """Returns the finding ids that a person's comment discusses in its own words.

    An id does not count in a quotation, a code block, a command or a keyword answer, or in a post by the writer.
    """
    if has_marker(post.body) or is_by_writer(post) or parse_command(post.body):
        return ()
    ids = []
    for line in _prose_lines(post.body):
        keyword = _KEYWORD.match(line.text)
        is_answer = keyword and keyword["ids"] and _read_meaning(keyword, line)
        if not (is_answer or line.text.lstrip().startswith(">")):
            ids += _find_ids(line.text)
    return tuple(dict.fromkeys(ids))


def _find_ids(text: str) -> list[str]:
    return [f"F-{id_[2:].lower()}" for id_ in _ID.findall(text)]


class _Line(NamedTuple):
    """A line of a comment, with its neighbours."""

    text: str
    above: str  # empty at the start of a paragraph
    following: str  # the next line with text

    @property
    def continues_sentence(self) -> bool:
        """True after a line such as "It prints:" or "the output says". A greeting is too short to count."""
        words = self.above.split()
        if not words or words[0].startswith(">"):
            return False
        return self.above.endswith(":") or (len(words) >= 3 and self.above[-1].isalpha())


def _prose_lines(body: str) -> Iterator[_Line]:
    """Yields the lines that have text and are outside code blocks."""
    for stretch in _CODE.sub("\0", unescape_markdown(body).replace("\r\n", "\n")).split("\0"):
        rows = ["", *map(str.rstrip, stretch.split("\n"))]
        filled = [(above, text) for above, text in itertools.pairwise(rows) if text]
        for (above, text), (_, following) in itertools.pairwise([*filled, ("", "")]):
            yield _Line(text, above, following)


class _Meaning(NamedTuple):
    """What a line with a keyword decides, and the reason that it gives."""

    kind: DecisionKind
    reason: str


def _read_meaning(keyword: re.Match[str], line: _Line) -> _Meaning | None:
    """Returns None if the line only happens to start with a keyword."""
    word = keyword["word"].casefold()
    rest = keyword["rest"]
    if not keyword["ids"] and _RESULT_COUNT.match(rest.lstrip("*_")) and not rest.endswith(SIGNATURE):
        return None
    if word == "fixed":
        if _QUESTION.match(rest) or not (keyword["ids"] or _AFTER_FIXED.match(rest)):
            return None
        return _Meaning(DecisionKind.CLAIMED, rest.lstrip(".!:,; "))
    if not (separator := _BEFORE_A_REASON.match(rest)):
        return None
    reason = rest[separator.end() :].strip()
    if not (reason or _KEYWORD.match(line.following)):
        reason = line.following
    if not reason:
        return None
    if word != "skipped":
        return _Meaning(DecisionKind.REOPENED, reason)
    # A skip unblocks merging, so one that may be pasted output or the middle of a sentence is left to the judge.
    if not keyword["ids"] and line.continues_sentence:
        return None
    return _Meaning(DecisionKind.DECLINED, reason)


def format_answer(decision: Decision, named_finding: str = "") -> str:
    """Returns the text that `parse_answers` reads as this decision. Outside its thread, an answer names its finding."""
    reason = escape_inline(decision.reason)
    if decision.kind is DecisionKind.DECLINED:
        words = f"Skipped {named_finding}".rstrip() + f": {reason}"
    else:
        words = f"Fixed {named_finding}".rstrip()
        if decision.commit:
            words += f" in {decision.commit[:7]}"
        words = f"{words}. {reason}".rstrip()
    if decision.role is Role.WRITER:
        words += f" {SIGNATURE}"
    return words


def visible_text(post: Post) -> str:
    """Returns a comment's text as a reader sees it, without HTML comments."""
    return re.sub(r"(?s)<!--.*?-->", "", unescape_markdown(post.body)).replace("\r\n", "\n").strip()


def unquoted_text(post: Post) -> str:
    """Returns a comment's visible text without the lines that it quotes."""
    return re.sub(r"(?m)^ *>.*", "", visible_text(post)).strip()
