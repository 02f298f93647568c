"""Converts what releases 0.1.0 and 0.2.0 stored in pull requests and in the writer's notes, as it is read.

Data that only lacks a newer field needs no conversion: that field has a default.
"""

import base64
import hashlib
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field

from reviewer.domain.change import Change, FileChange, Version
from reviewer.domain.decision import DecisionKind
from reviewer.domain.finding import Anchor, Finding
from reviewer.domain.history import Checkpoint
from reviewer.github.models import Post, PostTime
from reviewer.pull.state.keywords import KeywordAnswer
from reviewer.pull.state.markers import Marker, ReviewMarker, StoredDecision
from reviewer.report.escape import MARKER_PREFIX

_DIFF_DIGEST_BYTES = 8
_CONTENT_DIGEST_BYTES = 2
_ENTRY_BYTES = _DIFF_DIGEST_BYTES + _CONTENT_DIGEST_BYTES
_FOOTER_START = re.compile(r"^(?:\*\*Not read|<details><summary>[\d,]+ files? left out|> |<sub>)", re.MULTILINE)
_FIXED_LIST = re.compile(r"^\*\*Fixed\*\*\n((?:[- ].*\n|\n)+)", re.MULTILINE)
_CONFIRMED_FIX = re.compile(r"<sub>(F-[0-9a-f]{8})</sub>(?!.* says it is fixed)")
_WITHDRAWAL = re.compile(r"<sub>(F-[0-9a-f]{8})</sub> · withdrawn by the judge")


class FixedMarker(Marker):
    """Marks the reply with which release 0.1.0 closed a finding as fixed."""

    kind = "fixed"
    reason: str


class OldReviewMarker(Marker):
    """The fields of a `ReviewMarker` that only release 0.1.0 wrote."""

    kind = "review"
    read: str = ""  # see `FileDigests`
    fixed: dict[str, str] = Field(default_factory=dict)  # by finding id: why it counts as fixed
    overruled: list[int] = Field(default_factory=list)  # the ids of the `Fixed` answers that the judge rejected
    moved: dict[str, tuple[str, int | None]] = Field(default_factory=dict)  # by finding id: its current path and line


@dataclass(frozen=True)
class FileDigests:
    """The files that release 0.1.0 read: for each, a digest of its diff without line numbers and one of its content."""

    digests: str
    packed: str = ""  # what a new marker stores of them: nothing, because today's format has no digests

    def unchanged_in(self, change: Change, read_at: Version) -> frozenset[str]:
        """Returns the files of `change` whose digests are among these."""
        try:
            entries = base64.b64decode(self.digests)
        except ValueError:
            return frozenset()
        # On the same base, the content also tells apart equal edits at places that look alike.
        length = _ENTRY_BYTES if read_at.base == change.version.base else _DIFF_DIGEST_BYTES
        read = {entries[start : start + length] for start in range(0, len(entries), _ENTRY_BYTES)}
        return frozenset(file.path for file in change.files if _digest_file(file, read_at.head)[:length] in read)


def _digest_file(file: FileChange, head: str) -> bytes:
    digest = hashlib.sha256(repr((head, file.path, file.old_path)).encode())
    for hunk in file.hunks:
        digest.update("\n".join([f"\n@{hunk.section}", *(line.mark + line.text for line in hunk.lines)]).encode())
    content = "" if file.status == "removed" else file.blob
    return digest.digest()[:_DIFF_DIGEST_BYTES] + hashlib.sha256(content.encode()).digest()[:_CONTENT_DIGEST_BYTES]


def is_old_summary(marker: ReviewMarker) -> bool:
    """True if release 0.1.0 wrote this marker."""
    return marker.label is None


def _old_fields(summary: Post) -> OldReviewMarker:
    return OldReviewMarker.parse(summary.body) or OldReviewMarker()


def upgrade_checkpoint(checkpoint: Checkpoint, summary: Post) -> Checkpoint:
    """Completes the checkpoint of an old summary. Only a note in its text said that git could not fetch."""
    had_git = "\n> Reviewed from GitHub's patches alone" not in summary.body
    return replace(checkpoint, read=FileDigests(_old_fields(summary).read), had_git=had_git)


def locate_finding(finding: Finding, summary: Post, head: str) -> Anchor:
    """Returns where an old summary of `head` says that the finding is."""
    moved = _old_fields(summary).moved
    if finding.id not in moved:
        return finding.origin
    path, line = moved[finding.id]
    return replace(finding.origin, path=path, line=line, commit=head)


def find_footer(summary_body: str) -> str:
    """Returns an old summary's footer. No markers enclose it, so it is recognised by how its first line starts."""
    after_heading = summary_body.replace("\r\n", "\n").partition("### Codex review")[2]
    rest = after_heading.rpartition(f"<!-- {MARKER_PREFIX}end -->")[2]
    if start := _FOOTER_START.search(rest):
        return rest[start.start() :].partition(f"<!-- {MARKER_PREFIX}")[0].strip()
    return ""


def closed_ids_in_old_summary(summary_body: str) -> list[str]:
    """Returns the findings that the judge had closed. Releases 0.1.0 and 0.2.0 showed them only in a summary's text."""
    body = summary_body.replace("\r\n", "\n")
    return _CONFIRMED_FIX.findall("".join(_FIXED_LIST.findall(body))) + _WITHDRAWAL.findall(body)


def map_drafted_to_published(posts: Sequence[Post]) -> dict[PostTime, PostTime]:
    """Maps when each post was drafted, which release 0.2.0 stored, to when it was published."""
    return {PostTime(post.created, post.id): post.moment for post in posts}


def decisions_in_reply(reply: Post, finding: Finding) -> Iterator[StoredDecision]:
    """Yields the fix that an old reply in the finding's thread records."""
    if marker := FixedMarker.parse(reply.body):
        yield _decision(finding, DecisionKind.FIXED, reason=marker.reason, after=reply.moment)


def decisions_in_summary(
    summary: Post, finding: Finding, answers: Sequence[KeywordAnswer], has_thread: bool
) -> Iterator[StoredDecision]:
    """Yields the rejected `Fixed` answers, and the fix of a finding without a thread, that an old summary records."""
    old = _old_fields(summary)
    for answer in answers:
        if answer.decision.kind is DecisionKind.CLAIMED and answer.post.id in old.overruled:
            reason = "answered as fixed, but it still holds"
            yield _decision(finding, DecisionKind.REOPENED, reason=reason, after=answer.post.moment)
    if finding.id in old.fixed and not has_thread:
        # In that release a fix overrode every answer, and `Reopen:` did not exist.
        overridden = itertools.takewhile(lambda answer: answer.decision.kind is not DecisionKind.REOPENED, answers)
        after = max((answer.post.moment for answer in overridden), default=PostTime())
        yield _decision(finding, DecisionKind.FIXED, reason=old.fixed[finding.id], after=after)


def _decision(finding: Finding, kind: DecisionKind, *, reason: str, after: PostTime) -> StoredDecision:
    return StoredDecision(
        finding=finding.id,
        raised_at=finding.origin.commit,
        decision=kind,
        reason=reason,
        after=after,
        was_resolved=True,  # this was not stored, and it is safer to keep the finding open
    )


def upgrade_resume_state(notes: dict[str, Any]) -> dict[str, Any]:
    """Converts the JSON of a stopped `fix` or `ship`. It listed the changed paths, but not their content."""
    match notes:
        case {"work": {"changed": changed}} if changed and "edits" not in notes:
            return notes | {"edits": {"touched": changed, "lacks_states": True}}
    return notes
