"""The hidden HTML comments in which a pull request stores its review.

Every later release must read them, so see docs/stored-data.md before you change one.
"""

import base64
import functools
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, Self, cast

from pydantic import BaseModel, ConfigDict, Field

from reviewer.domain.change import Side
from reviewer.domain.coverage import Status
from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.domain.finding import Anchor, Category, JudgeStatus, Severity, TrackedFinding
from reviewer.domain.usage import Usage
from reviewer.github.files import SIDE_NAMES, GitHubSide
from reviewer.github.models import PostTime
from reviewer.report.escape import MARKER_PREFIX
from reviewer.support.errors import ErrorClass

_VERSION = 1
_MAX_BYTES = 2_000_000
_QUOTED = re.compile(r"(?m)^ *>.*")  # GitHub's "Quote reply" copies the markers too
_SIDES: dict[GitHubSide, Side] = {name: side for side, name in SIDE_NAMES.items()}
_VERIFIED = {JudgeStatus.NOT_ASKED: None, JudgeStatus.NO_VERDICT: False, JudgeStatus.ANSWERED: True}
_CHECKS = {verified: check for check, verified in _VERIFIED.items()}

Commit = Annotated[str, Field(pattern=r"^[0-9a-f]*$")]  # it goes to git and into links


def has_marker(body: str) -> bool:
    """True if the text holds one of our markers, which shows that the reviewer posted it."""
    return f"<!-- {MARKER_PREFIX}" in _unquoted(body)


@functools.cache
def _unquoted(body: str) -> str:
    return _QUOTED.sub("", body)


class StoredModel(BaseModel):
    """The base of every value that a marker holds."""

    model_config = ConfigDict(frozen=True, defer_build=True, validate_by_name=True, serialize_by_alias=True)


class Marker(StoredModel):
    """A hidden HTML comment that holds compressed JSON. `str()` gives the text to post."""

    kind: ClassVar[str]

    def __str__(self) -> str:
        payload = base64.b64encode(zlib.compress(self.model_dump_json(exclude_defaults=True).encode(), 9)).decode()
        return f"<!-- {MARKER_PREFIX}{self.kind} v{_VERSION} {payload} -->"

    @classmethod
    def is_in(cls, body: str) -> bool:
        """True if the text holds a marker of this kind, even a damaged one."""
        return f"<!-- {MARKER_PREFIX}{cls.kind} " in _unquoted(body)

    def replace_in(self, body: str) -> str:
        """Returns the text with this marker in place of the one of its kind."""
        return re.sub(rf"<!-- {MARKER_PREFIX}{self.kind} v\d+ \S+ -->", str(self), body, count=1)

    @classmethod
    def parse(cls, body: str) -> Self | None:
        """Returns the text's marker of this kind, or None if there is none or it is damaged."""
        return cast("Self | None", _parse_marker(cls, body))


@functools.cache  # a run reads the pull request several times, and most comments stay the same
def _parse_marker(marker_class: type[Marker], body: str) -> Marker | None:
    pattern = rf"<!-- {MARKER_PREFIX}{marker_class.kind} v{_VERSION} ([\w+/=]+) -->"
    if not (found := re.search(pattern, _unquoted(body))):
        return None
    try:
        content = zlib.decompressobj().decompress(base64.b64decode(found[1]), _MAX_BYTES)
        return marker_class.model_validate_json(content)
    except (ValueError, zlib.error):
        return None


class StoredAnchor(StoredModel):
    """An `Anchor` without its side and commit, which the marker around it gives."""

    path: str
    line: int | None = Field(default=None, gt=0)
    quote: tuple[str, ...] = ()
    length: int = Field(default=1, gt=0, le=10**6)
    around: str = Field(default="", max_length=18)
    copy_index: int = 0
    copies: int = 1

    @classmethod
    def from_anchor(cls, anchor: Anchor) -> "StoredAnchor":
        """Returns the stored form of an anchor."""
        return StoredAnchor(
            path=anchor.path,
            line=anchor.line,
            quote=anchor.quote,
            length=anchor.length,
            around=anchor.around,
            copy_index=anchor.copy,
            copies=anchor.copies,
        )

    def to_anchor(self, side: Side, commit: str) -> Anchor:
        """Returns the anchor."""
        return Anchor(
            path=self.path,
            line=self.line,
            side=side,
            quote=self.quote,
            length=self.length,
            around=self.around if self.quote else "",
            copy=self.copy_index,
            copies=self.copies,
            commit=commit,
        )


class StoredPlace(StoredAnchor):
    """A place where a finding was raised."""

    side: GitHubSide = "RIGHT"

    @classmethod
    def from_anchor(cls, anchor: Anchor) -> "StoredPlace":
        """Returns the stored form of an anchor, with its side."""
        return StoredPlace(**dict(StoredAnchor.from_anchor(anchor)), side=SIDE_NAMES[anchor.side])

    def to_origin(self, commit: str) -> Anchor:
        """Returns the anchor of a finding that was raised at this commit."""
        return self.to_anchor(_SIDES[self.side], commit)


class StoredLocation(StoredModel):
    """Where one of a finding's places is now."""

    path: str
    line: int | None = Field(default=None, gt=0)
    length: int = Field(default=1, gt=0, le=10**6)
    edited: bool = False  # the lines are no longer those that the finding quoted
    quote: tuple[str, ...] = ()  # the edited lines, if the marker has room for them
    others: tuple["StoredLocation", ...] = ()  # for the main place: the finding's other places

    @classmethod
    def from_record(cls, record: TrackedFinding, *, with_quotes: bool) -> Self:
        """Returns the stored form of all of a finding's current locations."""
        places = []
        for location, origin in zip(record.locations, record.finding.places, strict=True):
            edited = location.quote != origin.quote
            quote = location.quote if edited and with_quotes else ()
            places.append(
                cls(path=location.path, line=location.line, length=location.length, edited=edited, quote=quote)
            )
        main, *others = places
        return main.model_copy(update={"others": tuple(others)})

    def to_anchor(self, origin: Anchor, commit: str) -> Anchor:
        """Returns the location of the place that was raised at `origin`."""
        quote = self.quote if self.edited or self.quote else origin.quote
        return replace(origin, path=self.path, line=self.line, length=self.length, quote=quote, commit=commit)


class StoredFinding(StoredPlace):
    """A finding without its body and suggestion, which are read from the visible text."""

    id: str = Field(pattern=r"^F-[0-9a-f]{8}$")
    title: str
    severity: Severity
    category: Category
    verified: bool | None = None
    worth: int | None = None
    minor: bool = False
    other_places: tuple[StoredPlace, ...] = ()
    cell: int | None = None
    on_changed_lines: bool = False

    @classmethod
    def from_record(cls, record: TrackedFinding) -> Self:
        """Returns the stored form of a finding."""
        finding = record.finding
        return cls(
            **dict(StoredPlace.from_anchor(finding.origin)),
            id=finding.id,
            title=finding.title,
            severity=finding.severity,
            category=finding.category,
            verified=_VERIFIED[record.check],
            worth=finding.worth,
            minor=finding.is_minor,
            other_places=tuple(StoredPlace.from_anchor(place) for place in finding.other_places),
            cell=finding.cell,
            on_changed_lines=finding.is_on_changed_lines,
        )

    @property
    def check(self) -> JudgeStatus:
        """Whether the judge had checked the finding when it was posted."""
        return _CHECKS[self.verified]


class FindingsMarker(Marker):
    """Lists the findings whose text is in this comment or review. All were raised at the same head."""

    kind = "findings"
    head: Commit
    findings: list[StoredFinding]

    @classmethod
    def from_records(cls, records: Sequence[TrackedFinding]) -> Self:
        """Returns the marker for one or more findings."""
        findings = [StoredFinding.from_record(record) for record in records]
        return cls(head=records[0].finding.origin.commit, findings=findings)


class StoredDecision(StoredModel):
    """A decision that no keyword shows: the judge's, or one that a person made in their own words."""

    finding: str
    raised_at: str  # the finding's head, because a deleted finding's id is used again if its bug is found again
    decision: DecisionKind
    role: Role = Role.JUDGE
    login: str = ""
    reason: str = ""
    commit: Commit = ""
    files: tuple[str, ...] = ()
    after: PostTime = PostTime()  # the last answer that the run had read; an answer posted meanwhile counts as later
    number: int = 0  # orders the decisions that follow the same answer
    was_resolved: bool = False  # the thread was already resolved, so resolving it came before this decision
    by_base_change: bool = False  # the finding's lines became part of the base branch, or returned to the diff

    def to_decision(self) -> Decision:
        """Returns the decision without its place in the order."""
        return Decision(
            self.decision,
            self.role,
            self.reason,
            login=self.login,
            commit=self.commit,
            files=self.files,
            by_base_change=self.by_base_change,
        )

    @property
    def identity(self) -> tuple[str, str, DecisionKind, str, PostTime, int]:
        """A key that is equal when two runs made the same decision."""
        return self.finding, self.raised_at, self.decision, self.commit, self.after, self.number


class DecisionsMarker(Marker):
    """Holds decisions. It is on the reply that announces them, or else on the thread's first comment or the summary."""

    kind = "decisions"
    decisions: list[StoredDecision] = []
    last_read: dict[str, PostTime] = Field(
        default={}, validation_alias="heard", serialization_alias="heard"
    )  # by finding id: the last reply that a model has read
    usage: Usage = Usage()  # of reading replies

    def add_to(self, body: str) -> str:
        """Returns the text with this marker added, or merged into the one that it already has."""
        if not (old := self.parse(body)):
            return f"{body.rstrip()}\n\n{self}"
        both = DecisionsMarker(
            decisions=old.decisions + self.decisions,
            last_read=old.last_read | self.last_read,
            usage=old.usage + self.usage,
        )
        return both.replace_in(body)


class ReviewMarker(Marker):
    """Records how the review of a head ended, and the checkpoint from which the next review resumes."""

    # The fields that only release 0.1.0 wrote must survive an edit of the marker. `legacy.py` reads them.
    model_config = ConfigDict(extra="allow")

    kind = "review"
    label: str | None = None  # the job's label; release 0.1.0 stored none
    head: Commit
    merge_base: Commit
    status: Status
    model: str = ""
    usage: Usage = Usage()  # of the run that wrote it
    spent: Usage | None = None  # of all the runs that wrote this summary, if there were several
    turn: int = 0  # counts the writes of summaries, because an edited summary may be newer than a later one
    written_at: str = ""  # when the summary was written for its head, if it has since been edited for an answer
    decisions_digest: str = Field(default="", validation_alias="shown", serialization_alias="shown")  # of those shown
    finding_count: int = Field(default=0, validation_alias="findings", serialization_alias="findings")  # in any state
    located: dict[str, StoredLocation] = {}  # by id: where a finding that was raised at another head is now
    closed: tuple[str, ...] = ()  # the ids of the findings that the judge closed, in case its reply is deleted

    # The fields of `Checkpoint`.
    behind: tuple[Commit, Commit] | None = None  # its head and base, if a push could not be read
    files: str = ""
    settings: str
    brief: str = ""
    description: str = ""
    had_git: bool = True
    upheld: tuple[str, ...] = ()
    unjudged: tuple[str, ...] = ()


class Waiver(StoredModel):
    """A maintainer's decision to let one commit merge without a passing review."""

    head: str
    login: str
    reason: str


class CommandMarker(Marker):
    """Marks the answer to a command, so that a re-run does not run the command again."""

    kind = "command"
    label: str
    comment: int
    waiver: Waiver | None = None


class ErrorMarker(Marker):
    """Marks the comment that says why a head has no complete review."""

    kind = "notice"
    label: str | None = None
    head: str
    status: Status
    error: ErrorClass | None = None
    merge_base: Commit = ""  # "nothing to review" holds only on this base; releases up to 0.2.0 stored none
