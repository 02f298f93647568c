"""The state of a pull request at one moment: its findings, its summary, and how far its review has come."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from reviewer.domain.decision import DecisionKind, Role
from reviewer.domain.finding import TrackedFinding
from reviewer.domain.history import Checkpoint, History
from reviewer.domain.result import ONLY_LOCK_FILES, Failed, Pending, Report, Reviewed, RunResult, Skipped
from reviewer.domain.review import Findings
from reviewer.github.models import Post, PullRequest
from reviewer.github.pulls import PullApi
from reviewer.pull.state.findings import PostedFinding, parse_findings
from reviewer.pull.state.markers import CommandMarker, ErrorMarker, StoredDecision, Waiver
from reviewer.pull.state.slash_commands import REVIEW_MODES, Verb, parse_command
from reviewer.pull.state.summaries import (
    Job,
    Summary,
    find_current_summary,
    find_error_comments,
    find_main_job,
    find_summaries,
    pick_latest,
)
from reviewer.pull.state.trust import Trust, read_trust
from reviewer.report import entries
from reviewer.support.errors import ERROR_CLASSES


@dataclass(frozen=True, kw_only=True)
class PullState:
    """A pull request, and all that its comments and markers say, as one job sees it."""

    pull: PullRequest
    trust: Trust
    job: Job
    posted: Mapping[str, PostedFinding]  # by id
    summary: Summary | None  # this job's latest
    error_comments: tuple[Post, ...]  # this job's
    checkpoint: Checkpoint | None
    merge_base: str = ""  # looked up only if the summary or an error comment is of the current head
    # No comment shows these two. `explain_missing_review` sets them for a head without a result.
    is_lock_only: bool = False
    skip_reason: str = ""  # why no review will come unless somebody asks for one

    @functools.cached_property
    def findings(self) -> Findings:
        """Every finding on the pull request."""
        return Findings(earlier=tuple(posted.record for posted in self.posted.values()))

    @property
    def history(self) -> History:
        """What earlier runs left for the next review."""
        return History(self.findings.earlier, self.checkpoint)

    @property
    def head_summary(self) -> Summary | None:
        """This job's summary, if it is of the current head."""
        if self.summary and self.summary.marker.head == self.pull.head:
            return self.summary
        return None

    @property
    def head_error_comments(self) -> list[tuple[Post, ErrorMarker]]:
        """This job's error comments about the current head, with their markers."""
        parsed = [(post, ErrorMarker.parse(post.body)) for post in self.error_comments]
        return [(post, marker) for post, marker in parsed if marker and marker.head == self.pull.head]

    @property
    def is_reviewed(self) -> bool:
        """True if a trusted summary says that the head was fully read, and the base is not known to have changed."""
        if not self.head_summary or self.head_summary.marker.status != "reviewed":
            return False
        marker = self.head_summary.marker
        if len(self.posted) < marker.finding_count:  # deleting a finding's comment must not unblock merging
            return False
        return not self._has_left_base(marker.merge_base)

    def _has_left_base(self, merge_base: str) -> bool:
        return "" not in (self.merge_base, merge_base) and self.merge_base != merge_base

    @property
    def qualifies_for_label(self) -> bool:
        """True if the head was fully reviewed, on its current base and with this job's settings."""
        if not (self.is_reviewed and self.merge_base and self.checkpoint):
            return False
        return self.checkpoint.settings == self.job.settings and self.checkpoint.version.base == self.merge_base

    @property
    def is_paused(self) -> bool:
        """True if a maintainer has paused the reviews and none has resumed them."""
        for post in reversed(self.pull.comments):
            command = parse_command(post.body)
            if command and command.verb in (Verb.PAUSE, Verb.RESUME) and self.trust.is_maintainer(post.author):
                return command.verb is Verb.PAUSE
        return False

    @property
    def is_review_requested(self) -> bool:
        """True if a maintainer's latest command asks for a review, and no result has been posted since."""
        result_times = [post.updated for post in self.error_comments]
        if self.summary:
            result_times.append(self.summary.written_at)
        for post in reversed(self.pull.comments):
            command = parse_command(post.body)
            if command and command.verb is not Verb.HELP and self.trust.is_maintainer(post.author):
                return command.verb in REVIEW_MODES and post.created > max(result_times, default="")
        return False

    @property
    def answered_commands(self) -> dict[int, CommandMarker]:
        """The markers of this job's answers to commands, by the id of the command's comment."""
        answered = {}
        for post in self.pull.comments:
            marker = CommandMarker.parse(post.body)
            if marker and self.trust.is_reviewer(post) and self.job.has_label(marker.label):
                answered[marker.comment] = marker
        return answered

    @property
    def waiver(self) -> Waiver | None:
        """The waiver of the current head, if there is one."""
        for marker in self.answered_commands.values():
            if marker.waiver and marker.waiver.head == self.pull.head:
                return marker.waiver
        return None

    @functools.cached_property
    def report(self) -> Report:
        """The findings and the summary as the pull request has them."""
        if not self.summary:
            return Report(head=self.pull.head, findings=self.findings, notes=self.trust.notes)
        post, marker = self.summary
        return Report(
            head=self.pull.head,
            merge_base=marker.merge_base,
            model=marker.model,
            summary=entries.read_text(post.body, entries.SUMMARY),
            url=post.url,
            findings=self.findings,
            notes=self.trust.notes,
        )

    @functools.cached_property
    def result(self) -> RunResult:
        """How the review of the current head ended, as the markers tell it. The label is not evidence."""
        if self.is_reviewed:
            return Reviewed(report=self.report)
        for post, marker in reversed(self.head_error_comments):
            report = replace(self.report, url=post.url)
            if marker.error:
                cause = f"The review of {marker.head[:7]} ended with the status `{marker.status}`. See {post.url}"
                return Failed(ERROR_CLASSES[marker.error](cause), marker.status, report=report)
            if not self._has_left_base(marker.merge_base):
                return Skipped("No changed file needs a review.", is_complete=True, report=report)
        if self.is_lock_only:
            return Skipped(ONLY_LOCK_FILES, is_complete=True, report=self.report)
        if self.pull.is_open:
            return Pending(report=self.report)
        return Skipped("The pull request was closed before its last commit was reviewed.", report=self.report)

    def assuming(self, decisions: Sequence[StoredDecision]) -> "PullState":
        """Returns the state that the pull request will have once these decisions are posted."""
        return replace(parse_state(self.pull, self.trust, self.job, decisions), merge_base=self.merge_base)


def read_state(
    api: PullApi, *, job: Job | None = None, reviewer_login: str = "", pull: PullRequest | None = None
) -> PullState:
    """Reads the pull request's current state. Pass `pull` if it has just been fetched.

    A command that posts no review passes no `job`, and goes by the pull request's main job.
    """
    pull = pull or api.read()
    trust = read_trust(api.repo, pull, reviewer_login)
    state = parse_state(pull, trust, job or find_main_job(pull, trust))
    if pull.is_open and (state.head_summary or state.head_error_comments):
        return replace(state, merge_base=api.read_bases(pull).merge_base)
    return state


def parse_state(pull: PullRequest, trust: Trust, job: Job, assumed: Sequence[StoredDecision] = ()) -> PullState:
    """Works out the state from the pull request's comments and markers. It does no I/O."""
    summary = find_current_summary(pull, trust, job)
    latest = summary or pick_latest(find_summaries(pull, trust), pull.head)
    posted = parse_findings(pull, trust, latest, assumed)
    checkpoint = None
    if latest:
        checkpoint = latest.checkpoint
        if lost := [id_ for id_ in latest.closed_ids if id_ in posted and _has_lost_its_closing(posted[id_].record)]:
            checkpoint = replace(checkpoint, unjudged=(*checkpoint.unjudged, *lost))
        # Read everything again if another job did the reading, or if a finding's comment was deleted.
        if latest is not summary or len(posted) < latest.marker.finding_count:
            checkpoint = replace(checkpoint, settings="")
    return PullState(
        pull=pull,
        trust=trust,
        job=job,
        posted=posted,
        summary=summary,
        error_comments=find_error_comments(pull.comments, trust, job),
        checkpoint=checkpoint,
    )


def _has_lost_its_closing(record: TrackedFinding) -> bool:
    """For a finding that the judge had closed: True if it is open because the reply that said so was deleted."""
    decision = record.decision
    is_reopened_by_person = decision and decision.kind is DecisionKind.REOPENED and decision.role is not Role.JUDGE
    return record.state == "open" and not is_reopened_by_person
