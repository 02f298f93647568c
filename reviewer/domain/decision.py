"""A decision about a finding: who closed or reopened it, and why.

The memory of `diff` stores these field names and enum values, so they must not change.
"""

from dataclasses import dataclass
from enum import StrEnum


class DecisionKind(StrEnum):
    """What was decided. The values also appear in the JSON output and in markers."""

    CLAIMED = "claimed"  # someone says that it is fixed, and the judge has not checked yet
    FIXED = "fixed"  # the judge refuted it after a push that changed code
    DECLINED = "declined"  # someone skipped it with a reason, or resolved its thread
    WITHDRAWN = "withdrawn"  # the judge refuted it in unchanged code, or its lines are now in the base branch
    REOPENED = "reopened"  # the judge confirmed it after it was answered or closed, or a person reopened it


class Role(StrEnum):
    """Who made a decision."""

    PERSON = "person"  # anyone with write access
    WRITER = "writer"  # the coding agent, which posts under a person's login
    JUDGE = "judge"  # the model that verifies findings


@dataclass(frozen=True)
class Decision:
    """One entry in a finding's history."""

    kind: DecisionKind
    role: Role
    reason: str = ""
    login: str = ""  # empty for the judge, and outside a pull request
    commit: str = ""  # the head that the judge checked; empty for a person's or the writer's answer
    files: tuple[str, ...] = ()  # for a fix: the files in which it was made. Empty if it may be in any file
    by_resolving: bool = False  # it was made by resolving the thread, which may mean "done" as well as "no"
    by_base_change: bool = False  # its lines became part of the base branch, or returned to the diff
