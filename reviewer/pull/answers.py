"""The set words with which people answer a finding: `Fixed`, `Skipped: REASON` and `Reopen: REASON`."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from reviewer.core.decision import Decision, Kind, Role
from reviewer.core.phrasing import clip
from reviewer.github.values import Post
from reviewer.pull.markers import has_marker
from reviewer.report.text import inline, restored

# The writer's answers go out under a person's login, and end in this. Stored user data.
SIGNATURE = "(the writer model)"
FAILED_CLAIM = "answered as fixed, but it still holds"

_REASON_CHARACTERS = 1000
_ID = re.compile(r"F-[0-9a-f]{8}(?![0-9a-z])", re.IGNORECASE)
# A line's first word, perhaps in a list or in bold, and the ids that it names.
_OPENING = re.compile(
    rf"""[ \t*_]* (?:(?:[-+]|\d+[.)])[ ][ *_]*)? (?P<word>fixed|skipped|reopen(?:ed)?) [*_]*+
    (?P<ids> (?:(?:,|[ ]and)? [ \t]+ [`*_]* {_ID.pattern} [`*_]*)*+ ) (?P<rest>.*)""",
    re.IGNORECASE | re.VERBOSE,
)
# "Skipped tests hide this", "Fixed-size buffers" and "Fixed where?" are no answers.
_BEFORE_A_REASON = re.compile(r"(?i)(?:\s*[:\uff1a,.;\u2013\u2014]|\s+-+|\s+(?=(?:because|since|as)\b))[*_]*")
_AFTER_FIXED = re.compile(
    r"[.!:,;\u2013\u2014]|\s+[^\w\s]|\s*$|\s+(?:in|by|via|now|with|it|this|that|here|thanks|[0-9a-f]{7,40})\b",
    re.IGNORECASE,
)
_ATTEMPT = re.compile(rf"(?i)[-+*_.)\d \t]*(?:fixed|skip(?:ped)?|reopen(?:ed)?)\W+{_ID.pattern}")
_QUESTION = re.compile(r"[^.!]*\?")
# A tool's tally: "Skipped: 2", "Skipped: 2 tests", "Fixed: 0, Failed: 1".
_TALLY = re.compile(r"\s*:[*_\s]*\d{1,6}(?: ?[^\W\d]+)?(?:[\W\d]*$|\W+\w[\w ]*: *\d)")
_CODE = re.compile(
    r"""^[ \t]*(?:(?:[-+*]|\d+[.)])[ ]+)? (?P<fence>`{3,}+(?![^\n]*`)|~{3,}+) .*? (?:^[ \t]*(?P=fence)[`~]*[ \t]*$|\Z)
    | ^[ \t]* (?:<[^\n`]*)? <(?P<tag>pre|code)\b .*? (?:</(?P=tag)>|\Z)
    | ^[ \t]* <!-- .*? (?:-->|\Z)
    | (?:\A|(?<=\n\n)) (?:(?:[ ]{4}|\t)(?![ \t]*(?:[-+*]|\d+[.)])[ ])[^\n]*\n?)+  # an indented block""",
    re.IGNORECASE | re.MULTILINE | re.DOTALL | re.VERBOSE,
)


class Answer(NamedTuple):
    finding: str
    post: Post
    decision: Decision


def is_the_writers(post: Post) -> bool:
    """Decided once, from the text as it was posted: nothing in a reason can make the writer a person."""
    last_line = restored(post.body).rstrip().rpartition("\n")[2]
    return last_line.endswith(SIGNATURE) and not last_line.lstrip().startswith(">")  # a person may quote the writer


def answers_in(post: Post, thread_finding: str | None = None) -> Iterator[Answer]:
    """In a finding's thread an answer needs no id. Whether its author may answer is not asked here."""
    if has_marker(post.body):  # the reviewer's own post, perhaps under a person's token
        return
    role = Role.WRITER if is_the_writers(post) else Role.PERSON
    for line in _prose_in(post.body):
        opening = _OPENING.match(line.text)
        if opening and (said := _said(opening, line)):
            reason = said.reason.removesuffix(SIGNATURE).strip()
            decision = Decision(said.kind, role, clip(reason, _REASON_CHARACTERS), post.author)
            named = [f"F-{id_[2:].lower()}" for id_ in _ID.findall(opening["ids"])]
            for id_ in named or filter(None, [thread_finding]):
                yield Answer(id_, post, decision)


def misses_the_set_words(post: Post) -> bool:
    """Whether a comment sets out to answer a finding, such as `Skip F-1234abcd`, and answers none."""
    if has_marker(post.body) or any(answers_in(post)):
        return False
    return any(_ATTEMPT.match(line.text) for line in _prose_in(post.body))


class _Line(NamedTuple):
    text: str
    above: str  # empty at the start of a paragraph
    following: str  # the next line with text

    @property
    def goes_on_from_above(self) -> bool:
        """As after "It prints:" or "the output says". A greeting is too short to be half a sentence."""
        words = self.above.split()
        if not words or words[0].startswith(">"):
            return False
        return self.above.endswith(":") or (len(words) >= 3 and self.above[-1].isalpha())


def _prose_in(body: str) -> Iterator[_Line]:
    """The lines with text, outside blocks of code."""
    for stretch in _CODE.sub("\0", restored(body).replace("\r\n", "\n")).split("\0"):
        rows = ["", *map(str.rstrip, stretch.split("\n"))]
        filled = [(above, text) for above, text in itertools.pairwise(rows) if text]
        for (above, text), (_, following) in itertools.pairwise([*filled, ("", "")]):
            yield _Line(text, above, following)


class _Said(NamedTuple):
    kind: Kind
    reason: str


def _said(opening: re.Match[str], line: _Line) -> _Said | None:
    word, rest = opening["word"].casefold(), opening["rest"]
    if not opening["ids"] and _TALLY.match(rest.lstrip("*_")) and not rest.endswith(SIGNATURE):
        return None
    if word == "fixed":
        if _QUESTION.match(rest) or not (opening["ids"] or _AFTER_FIXED.match(rest)):
            return None
        return _Said(Kind.CLAIMED, rest.lstrip(".!:,; "))
    if not (separator := _BEFORE_A_REASON.match(rest)):
        return None
    reason = rest[separator.end() :].strip()
    if not (reason or _OPENING.match(line.following)):
        reason = line.following
    if not reason:
        return None
    if word != "skipped":
        return _Said(Kind.REOPENED, reason)
    # A skip passes the gate. One that may be pasted output, or the middle of a sentence, is left to the judge.
    if not opening["ids"] and line.goes_on_from_above:
        return None
    return _Said(Kind.DECLINED, reason)


def typed(decision: Decision, named_finding: str = "") -> str:
    """The words that `answers_in` reads as this decision. Outside its thread, an answer names its finding."""
    reason = inline(decision.reason)
    if decision.kind is Kind.DECLINED:
        words = f"Skipped {named_finding}".rstrip() + f": {reason}"
    else:
        words = f"Fixed {named_finding}".rstrip()
        if decision.commit:
            words += f" in {decision.commit[:7]}"
        words = f"{words}. {reason}".rstrip()
    if decision.role is Role.WRITER:
        words += f" {SIGNATURE}"
    return words
