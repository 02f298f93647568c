"""Reads a pull request as it is now. Every plan is made from such a snapshot."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from reviewer.core.coverage import NOTHING_TO_REVIEW, REVIEWED, Outcome
from reviewer.core.errors import ERROR_CLASSES
from reviewer.core.review import Review
from reviewer.github.client import Forbidden
from reviewer.github.pulls import PullApi
from reviewer.github.values import Pull
from reviewer.pull.commands import Verb, command_in
from reviewer.pull.markers import CommandMarker, NoticeMarker, StoredDecision, Waiver
from reviewer.pull.memory import Memory, recall
from reviewer.pull.summaries import Job, main_job
from reviewer.pull.trust import Trust, logins_to_check
from reviewer.report import entries


@dataclass(frozen=True)
class Snapshot:
    pull: Pull
    trust: Trust
    job: Job
    memory: Memory
    merge_base: str = ""  # known only if the summary is about this head
    notes: tuple[str, ...] = ()

    def recalled_with(self, decisions: Sequence[StoredDecision]) -> Memory:
        return recall(self.pull, self.trust, self.job, decisions)

    @property
    def is_read(self) -> bool:
        """Whether a trusted summary says that this head was read whole, and the base has not changed since."""
        if self.memory.summary is None:
            return False
        marker = self.memory.summary.marker
        if (marker.head, marker.status) != (self.pull.head, "reviewed"):
            return False
        if len(self.memory.records) < marker.findings:  # a finding's comment is gone, and no gate may open by that
            return False
        return "" in (self.merge_base, marker.merge_base) or self.merge_base == marker.merge_base

    @property
    def earns_label(self) -> bool:
        """Whether that is certain, and was under this job's settings."""
        checkpoint = self.memory.checkpoint
        if not (self.is_read and self.merge_base and checkpoint):
            return False
        return checkpoint.settings == self.job.settings and checkpoint.version.base == self.merge_base

    @property
    def is_paused(self) -> bool:
        for post in reversed(self.pull.comments):
            command = command_in(post.body)
            if command and command.verb in (Verb.PAUSE, Verb.RESUME) and self.trust.may_answer(post.author):
                return command.verb is Verb.PAUSE
        return False

    @property
    def answered_commands(self) -> dict[int, CommandMarker]:
        """By the id of the command's comment."""
        answered = {}
        for post in filter(self.trust.is_reviewer, self.pull.comments):
            marker = CommandMarker.found_in(post.body)
            if marker and self.job.has_label(marker.label):
                answered[marker.comment] = marker
        return answered

    @property
    def waiver(self) -> Waiver | None:
        """The one for the current head."""
        for marker in self.answered_commands.values():
            if marker.waiver and marker.waiver.head == self.pull.head:
                return marker.waiver
        return None

    @functools.cached_property
    def review(self) -> Review:
        """The review as the pull request has it. Its outcome is that of the current head."""
        review = Review(head=self.pull.head, earlier=tuple(self.memory.records.values()), notes=self.notes)
        if summary := self.memory.summary:
            text = entries.read_back(summary.post.body, entries.SUMMARY)
            marker = summary.marker
            review = replace(
                review, merge_base=marker.merge_base, model=marker.model, summary=text, url=summary.post.url
            )
        if self.is_read:
            return replace(review, given_outcome=REVIEWED)
        for post in reversed(self.memory.notices):
            notice = NoticeMarker.found_in(post.body)
            if notice and notice.head == self.pull.head:
                return replace(review, given_outcome=_outcome(notice, post.url), url=post.url)
        if self.pull.is_open:
            return replace(review, given_outcome=Outcome("pending"))
        return replace(review, given_outcome=Outcome("skipped"))


def _outcome(notice: NoticeMarker, url: str) -> Outcome:
    if notice.error is None:
        return NOTHING_TO_REVIEW
    cause = f"The review of {notice.head[:7]} ended as {notice.status}: see {url}"
    return Outcome(notice.status, ERROR_CLASSES[notice.error](cause))


@dataclass(frozen=True)
class Observer:
    api: PullApi
    job: Job | None = None  # None for a reader, who posts no review
    reviewer: str = ""  # another login whose reviews count

    def snapshot(self, pull: Pull | None = None) -> Snapshot:
        pull = pull or self.api.read()
        trust, notes = self.trust_in(pull)
        job = self.job or main_job(pull, trust)
        memory = recall(pull, trust, job)
        merge_base = ""
        if pull.is_open and memory.summary and memory.summary.marker.head == pull.head:
            merge_base = self.api.bases(pull).merge_base
        return Snapshot(pull, trust, job, memory, merge_base, notes)

    def trust_in(self, pull: Pull) -> tuple[Trust, tuple[str, ...]]:
        """Asks who has write access. Returns a note too if the token may not ask."""
        try:
            writers = frozenset(filter(self.api.repo.may_write, sorted(logins_to_check(pull, Trust(self.reviewer)))))
        except Forbidden:
            note = "This token may not ask who has write access, so nobody's answer to a finding is counted."
            return Trust(self.reviewer), (note,)
        return Trust(self.reviewer, writers), ()
