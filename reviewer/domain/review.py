"""A review: what the models concluded about one version of a change."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from reviewer.domain.coverage import Coverage
from reviewer.domain.finding import TrackedFinding, sort_by_severity
from reviewer.domain.history import Checkpoint
from reviewer.domain.usage import Usage


class Dropped(NamedTuple):
    """A finding that the model reported and that is not posted, with the reason."""

    record: TrackedFinding
    reason: str


@dataclass(frozen=True)
class Findings:
    """A change's findings, grouped by where they come from."""

    new: tuple[TrackedFinding, ...] = ()  # raised in this run
    earlier: tuple[TrackedFinding, ...] = ()  # raised before, with the decisions that this run added
    refuted: tuple[Dropped, ...] = ()  # dropped by the judge
    repeats: tuple[Dropped, ...] = ()  # dropped because they repeat an earlier finding

    @property
    def all(self) -> list[TrackedFinding]:
        """The new and the earlier findings, the most severe first."""
        return sort_by_severity(self.new + self.earlier)

    @property
    def open(self) -> list[TrackedFinding]:
        """The findings that are still open, the most severe first."""
        return [record for record in self.all if record.state == "open"]


@dataclass(frozen=True)
class LinkTargets:
    """What a report must know about the files to link a finding to its code."""

    old_paths: Mapping[str, str] = field(default_factory=dict)  # for each renamed file, its path at the merge base
    existing_paths: frozenset[str] = frozenset()  # of the files that findings name without a line, those that exist


@dataclass(frozen=True, kw_only=True)
class Review:
    """The result of `review_change`, which builds it once, when the finder and the judge are done."""

    head: str
    merge_base: str
    model: str  # empty if no file was sent
    summary: str  # the model's description of the change
    findings: Findings
    coverage: Coverage
    link_targets: LinkTargets
    checkpoint: Checkpoint | None  # where the next review resumes; None if this one failed
    notes: tuple[str, ...]
    usage: Usage
