"""Finds a job's summaries and error comments on a pull request. Several jobs are told apart by their `label` input."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reviewer.config.settings import DEFAULT_LABEL
from reviewer.domain.change import Version
from reviewer.domain.finding import Anchor, Finding
from reviewer.domain.history import Checkpoint, ReadBitmap
from reviewer.domain.usage import Usage
from reviewer.github.models import Post, PostTime, PullRequest
from reviewer.pull.state import legacy
from reviewer.pull.state.markers import ErrorMarker, ReviewMarker
from reviewer.pull.state.trust import Trust


class Summary(NamedTuple):
    """A posted review that summarises the findings, with its marker."""

    post: Post
    marker: ReviewMarker

    @property
    def written_at(self) -> str:
        """When the summary was written for its head. Later edits for answers do not count."""
        return self.marker.written_at or self.post.updated

    @property
    def total_usage(self) -> Usage:
        """What all the runs that wrote this summary cost."""
        return self.marker.spent or self.marker.usage

    @property
    def closed_ids(self) -> Sequence[str]:
        """The ids of the findings that the judge had closed when the summary was written."""
        return self.marker.closed or legacy.closed_ids_in_old_summary(self.post.body)

    @property
    def checkpoint(self) -> Checkpoint:
        """The checkpoint from which the next review resumes."""
        marker = self.marker
        checkpoint = Checkpoint(
            version=Version(*marker.behind or (marker.head, marker.merge_base)),
            read=ReadBitmap(marker.files),
            settings=marker.settings,
            brief=marker.brief,
            description=marker.description,
            had_git=marker.had_git,
            upheld=marker.upheld,
            unjudged=marker.unjudged,
        )
        if legacy.is_old_summary(marker):
            return legacy.upgrade_checkpoint(checkpoint, self.post)
        return checkpoint

    def locate(self, finding: Finding) -> Anchor:
        """Returns where the finding's code was at this summary's head."""
        marker = self.marker
        if legacy.is_old_summary(marker):
            return legacy.locate_finding(finding, self.post, marker.head)
        if finding.id in marker.located:
            return marker.located[finding.id].to_anchor(finding.origin, marker.head)
        return finding.origin

    def locate_others(self, finding: Finding) -> tuple[Anchor, ...]:
        """Returns where the finding's other places were at this summary's head, or nothing if it does not say."""
        stored = self.marker.located.get(finding.id)
        if stored is None or len(stored.others) != len(finding.other_places):
            return ()
        pairs = zip(stored.others, finding.other_places, strict=True)
        return tuple(location.to_anchor(origin, self.marker.head) for location, origin in pairs)


@dataclass(frozen=True)
class Job:
    """The workflow job, or the `pr --post` run, that a summary belongs to."""

    label: str | None = None  # None stands for any job
    settings: str = ""  # the digest of its settings

    def owns_summary(self, marker: ReviewMarker) -> bool:
        """True if this job wrote the summary. If it stores no label, the settings tell."""
        if self.label is None:
            return True
        if marker.label is None:
            return marker.settings == self.settings
        return self.has_label(marker.label)

    def owns_error_comment(self, post: Post) -> bool:
        """True if this is an error comment of this job, or one that does not say whose it is."""
        marker = ErrorMarker.parse(post.body)
        if marker is None or marker.label is None:
            return ErrorMarker.is_in(post.body)
        return self.has_label(marker.label)

    def has_label(self, label: str) -> bool:
        """True if this is the job's label. As on GitHub, letter case does not matter."""
        return self.label is None or label.casefold() == self.label.casefold()


def find_summaries(pull: PullRequest, trust: Trust) -> list[Summary]:
    """Returns every job's summaries whose markers are trusted, oldest first."""
    summaries = []
    for post in pull.reviews:
        if trust.trusts_markers(post) and (marker := ReviewMarker.parse(post.body)):
            summaries.append(Summary(post, marker))
    return summaries


def find_current_summary(pull: PullRequest, trust: Trust, job: Job) -> Summary | None:
    """Returns the job's latest summary, or None if that is damaged: an older one does not say what happened since."""
    latest_by_author: dict[str, Summary | None] = {}
    for post in pull.reviews:
        if trust.is_reviewer(post) and ReviewMarker.is_in(post.body):
            marker = ReviewMarker.parse(post.body)
            if marker is None:
                latest_by_author[post.author] = None
            elif job.owns_summary(marker):
                latest_by_author[post.author] = Summary(post, marker)
    return pick_latest([summary for summary in latest_by_author.values() if summary], pull.head)


def pick_latest(summaries: Sequence[Summary], head: str) -> Summary | None:
    """Returns the summary that was written last, and prefers one of the current head."""

    def recency(summary: Summary) -> tuple[bool, int, PostTime]:
        return summary.marker.head == head, summary.marker.turn, summary.post.moment

    return max(summaries, key=recency, default=None)


def find_main_job(pull: PullRequest, trust: Trust) -> Job:
    """Returns the job that a command such as `findings` goes by: the one with the default label, or else any."""
    summaries = [ReviewMarker.parse(post.body) for post in pull.reviews if trust.is_reviewer(post)]
    errors = [ErrorMarker.parse(post.body) for post in pull.comments if trust.is_reviewer(post)]
    labels = {marker.label for marker in (*summaries, *errors) if marker}
    if DEFAULT_LABEL in labels and len(labels - {None}) > 1:
        return Job(DEFAULT_LABEL)
    return Job()


def find_error_comments(comments: Iterable[Post], trust: Trust, job: Job) -> tuple[Post, ...]:
    """Returns the job's error comments. There is usually at most one."""
    return tuple(post for post in comments if trust.is_reviewer(post) and job.owns_error_comment(post))
