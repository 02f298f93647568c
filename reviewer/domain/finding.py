"""A finding, its severity and location, and what has happened to it since it was reported.

An `Anchor` points at lines in one version of a change. A finding has one anchor for each of its **places**: where it
was reported. The main place is its **origin**. A **location** is where the code of a place is now.

The `diff` command saves the field names of `Anchor`, `Finding` and `TrackedFinding` and the values of `JudgeStatus` on
disk, so they must not change.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Literal, Self, get_args

from reviewer.domain.change import Side
from reviewer.domain.decision import Decision, DecisionKind

Category = Literal["bug", "regression", "requirement", "logic", "edge_case", "security", "tests"]
State = Literal["open", "fixed", "skipped"]
Severity = Literal["critical", "high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # the most severe first

MAX_QUOTE_WIDTH = 200  # the characters of each line that an anchor stores

# In a finding's body, this line introduces a finding that was merged into it. Later runs parse it.
ALSO_AT = "Also at `{place}`: {title}"
_ALSO_AT_PATTERN = re.compile(ALSO_AT.format(place=".*?", title="(.*)"))

_STATE_AFTER: dict[DecisionKind | None, State] = {
    None: "open",
    DecisionKind.REOPENED: "open",
    DecisionKind.CLAIMED: "open",  # until the judge confirms the fix
    DecisionKind.FIXED: "fixed",
    DecisionKind.DECLINED: "skipped",
    DecisionKind.WITHDRAWN: "skipped",
}


def at_least(severity: Severity, threshold: Severity) -> bool:
    """Returns True if `severity` is as severe as `threshold`, or more so."""
    return SEVERITIES.index(severity) <= SEVERITIES.index(threshold)


@dataclass(frozen=True)
class Anchor:
    """A location in one version of a change, with enough detail to find the code again after it moves."""

    path: str
    line: int | None = None
    side: Side = "new"
    quote: tuple[str, ...] = ()  # the first lines of the quoted code, without indentation
    length: int = 1  # the number of lines in the whole quote
    # A file may hold the same lines several times. These three fields tell the copies apart.
    around: str = ""  # short hashes of the three lines above and the three below; empty if the quote was not found
    copy: int = 0  # which copy this is, counted from 0
    copies: int = 1  # how many copies the file had
    commit: str = ""  # the head at which the line number is valid
    cell: int | None = field(default=None, compare=False)  # the notebook cell; known only if the file was loaded

    @property
    def has_code(self) -> bool:
        """True if it was ever matched to lines of code. Otherwise it refers to a file or to the whole change."""
        return bool(self.around)

    @property
    def is_gone(self) -> bool:
        """True if its code can no longer be found."""
        return self.has_code and self.line is None

    @property
    def has_whole_quote(self) -> bool:
        """True if `quote` holds all of its code. A long quote is stored only in part."""
        is_shortened = len(self.quote) < self.length or any(len(line) >= MAX_QUOTE_WIDTH for line in self.quote)
        return self.has_code and not is_shortened

    @property
    def line_numbers(self) -> range:
        """The numbers of the lines that it covers."""
        if self.line is None:
            return range(0)
        return range(self.line, self.line + self.length)

    @property
    def end_line(self) -> int | None:
        """The number of its last line, if it has lines."""
        return max(self.line_numbers, default=None)

    def __str__(self) -> str:
        if self.line is None:
            return self.path
        return f"{self.path}:{self.line}"


def format_location(anchor: Anchor) -> str:
    """Formats a location for people: `path:line`, or `path, cell N` in a notebook, which shows no line numbers."""
    if anchor.cell:
        return f"{anchor.path}, cell {anchor.cell}"
    return str(anchor)


@dataclass(frozen=True)
class Finding:
    """A problem that the reviewer reported. It does not change once it is posted."""

    id: str
    origin: Anchor  # its main place, where it was reported
    title: str
    body: str
    severity: Severity
    category: Category
    suggestion: str | None = None  # code to replace the quoted lines
    worth: int | None = None  # the judge's estimate, in percent, that a maintainer would fix it
    is_minor: bool = False  # it is listed in the summary and gets no comment on its line
    other_places: tuple[Anchor, ...] = ()  # the places of the findings that were merged into this one
    cell: int | None = None  # in a notebook: the cell's number, counted from 1
    is_on_changed_lines: bool = False  # when it was reported
    # `code` and `is_applicable` are not stored in a pull request's comments.
    code: tuple[str, ...] = ()  # the quoted lines, exactly as they are in the file
    is_applicable: bool = False  # the suggestion can be committed as it is

    @property
    def places(self) -> tuple[Anchor, ...]:
        """All the places where it was reported, the main one first."""
        return (self.origin, *self.other_places)

    @property
    def merged_titles(self) -> list[str]:
        """The titles of the findings that were merged into this one."""
        return _ALSO_AT_PATTERN.findall(self.body)


class JudgeStatus(Enum):
    """The result of the last request to the judge about a finding."""

    NOT_ASKED = 1
    NO_VERDICT = 2  # the request failed, or the answer left this finding out
    ANSWERED = 3


@dataclass(frozen=True)
class TrackedFinding:
    """A finding, together with its current location and the decisions made about it."""

    finding: Finding
    location: Anchor  # where its code is now
    decisions: tuple[Decision, ...] = ()  # oldest first; the last one determines the state
    check: JudgeStatus = JudgeStatus.NOT_ASKED  # whether the judge answered when it was last asked
    remark: str = ""  # the judge's reason why it still applies; known only in the run that asked
    url: str = ""  # the comment or review in which it was posted
    has_thread: bool = False  # it has a review thread of its own
    other_locations: tuple[Anchor, ...] = ()  # where `finding.other_places` are now; empty until they are located

    @classmethod
    def from_finding(cls, finding: Finding) -> Self:
        """Starts tracking a finding at the location where it was reported."""
        return cls(finding, location=finding.origin)

    @property
    def id(self) -> str:
        """The finding's id."""
        return self.finding.id

    @property
    def locations(self) -> tuple[Anchor, ...]:
        """All its current locations, the main one first."""
        return (self.location, *(self.other_locations or self.finding.other_places))

    @property
    def paths(self) -> list[str]:
        """The path of each of its current locations."""
        return [location.path for location in self.locations]

    @property
    def cell(self) -> int | None:
        """Its notebook cell: the current one if that is known, else the original one."""
        return self.location.cell or self.finding.cell

    @property
    def location_text(self) -> str:
        """Its current location, formatted for people."""
        return format_location(replace(self.location, cell=self.cell))

    @property
    def decision(self) -> Decision | None:
        """The latest decision, if there is one."""
        return self.decisions[-1] if self.decisions else None

    @property
    def kind(self) -> DecisionKind | None:
        """The kind of the latest decision, if there is one."""
        return self.decision.kind if self.decision else None

    @property
    def state(self) -> State:
        """Whether it is open, fixed or skipped."""
        return _STATE_AFTER[self.kind]

    @property
    def needs_answer(self) -> bool:
        """True if it is open, and no claimed fix is waiting for the judge's check."""
        return self.state == "open" and self.kind is not DecisionKind.CLAIMED

    @property
    def is_fix_in_doubt(self) -> bool:
        """True if a push may have reverted the fix, and the judge gave no verdict on that."""
        return self.kind is DecisionKind.FIXED and self.check is JudgeStatus.NO_VERDICT and not self.location.is_gone

    def was_closed_at(self, head: str) -> bool:
        """Returns True if the judge closed it at this head. Confirming an older fix does not count."""
        if self.kind not in (DecisionKind.FIXED, DecisionKind.WITHDRAWN):
            return False
        *older, latest = self.decisions
        was_already_closed = bool(older) and older[-1].kind is latest.kind
        return latest.commit == head and not was_already_closed

    def with_min_worth(self, min_worth: int) -> Self:
        """Returns a copy that is marked minor if its worth is below `min_worth`.

        A high or critical finding is never minor, and neither is one whose worth is unknown.
        """
        finding = self.finding
        has_low_worth = finding.worth is not None and finding.worth < min_worth
        is_minor = has_low_worth and not at_least(finding.severity, "high")
        return replace(self, finding=replace(finding, is_minor=is_minor))

    def with_decision(self, decision: Decision) -> Self:
        """Returns a copy with this decision added as the latest."""
        return replace(self, decisions=(*self.decisions, decision))


def sort_by_severity(records: Iterable[TrackedFinding]) -> list[TrackedFinding]:
    """Sorts findings with the most severe first, and then by path and line."""

    def sort_key(record: TrackedFinding) -> tuple[int, str, int]:
        return SEVERITIES.index(record.finding.severity), record.location.path, record.location.line or 0

    return sorted(records, key=sort_key)


def sort_by_worth(records: Iterable[TrackedFinding]) -> list[TrackedFinding]:
    """Sorts findings for display: high and critical ones first, minor ones last, and by worth within each group.

    An unknown worth counts as 100, so findings without a verdict stay in order of severity.
    """

    def sort_key(record: TrackedFinding) -> tuple[bool, bool, int]:
        finding = record.finding
        worth = 100 if finding.worth is None else finding.worth
        return finding.is_minor, not at_least(finding.severity, "high"), -worth

    return sorted(sort_by_severity(records), key=sort_key)


def split_minor(records: Iterable[TrackedFinding]) -> tuple[list[TrackedFinding], list[TrackedFinding]]:
    """Splits findings into those that are worth a comment and the minor ones, each sorted by worth."""
    ordered = sort_by_worth(records)
    major = [record for record in ordered if not record.finding.is_minor]
    minor = [record for record in ordered if record.finding.is_minor]
    return major, minor
