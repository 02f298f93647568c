"""Posts a review to its pull request, and then sets the commit status and the label."""

from collections.abc import Sequence
from dataclasses import replace

from reviewer.domain.change import Change
from reviewer.domain.coverage import Coverage
from reviewer.domain.history import Checkpoint
from reviewer.domain.result import Report, Reviewed, RunResult, Skipped, changes_only_lock_files, result_of
from reviewer.github.client import SecondaryRateLimit
from reviewer.github.files import GitHubDiff
from reviewer.github.models import Post
from reviewer.github.pulls import InlineCommentsRejected
from reviewer.pull.publish.layout import PostingPlan, lay_out_review, refresh_summary_body
from reviewer.pull.publish.publisher import Publisher
from reviewer.pull.publish.reconcile import collect_decisions, reconcile_findings, was_finished_by_another_run
from reviewer.pull.state.markers import DecisionsMarker, FindingsMarker, StoredDecision
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.state.summaries import find_summaries
from reviewer.report import entries, markdown

_COMMENTS_REFUSED = "GitHub refused some comments on lines, so their findings are listed in this summary."
_NEWER_COMMIT = (
    "A newer commit, {commit}, was pushed during this review and has not been reviewed. "
    "If its review does not start, comment `/codex-review`."
)
_POSTED_FOR_OLDER_COMMIT = "The review of {commit} was posted without the label, because a newer commit was pushed."


def publish_review(
    publisher: Publisher,
    initial: PullState,
    *,
    report: Report,
    checkpoint: Checkpoint,
    hosted: GitHubDiff,
    max_comments: int,
) -> RunResult:
    """Posts the review and concludes the run. If GitHub refuses the comments on lines, it tries again with fewer."""
    current = publisher.read_again(initial, despite_push=True)
    decisions = collect_decisions(report.findings, initial, current)
    if report.coverage.status == "incomplete" and was_finished_by_another_run(initial, current):
        report = replace(report, coverage=_count_as_complete(report.coverage))
        checkpoint = current.checkpoint or checkpoint
    report = _reconcile(report, decisions, current)
    # Another run may have posted findings on an older commit meanwhile, which this head may have fixed.
    unseen = [record for record in report.findings.earlier if record.id not in initial.posted]
    unjudged = [record.id for record in unseen if record.finding.origin.commit != report.head]
    checkpoint = replace(checkpoint, unjudged=(*checkpoint.unjudged, *unjudged))
    if publisher.newer_head:
        report = report.adding(_NEWER_COMMIT.format(commit=publisher.newer_head[:7]))
    publisher.may_have_posted = True
    while True:
        plan = PostingPlan(
            report=report,
            checkpoint=checkpoint,
            initial=initial,
            current=current,
            repository_url=publisher.api.repo.url,
            hosted=hosted,
            max_comments=max_comments,
        )
        fewer_comments = _try_posting(publisher, plan, decisions)
        current = publisher.read_again(initial, despite_push=True)
        report = _reconcile(report, decisions, current)
        # GitHub has been known to store a review and drop its comments.
        has_new_summary = current.summary != plan.current.summary
        if has_new_summary and max_comments and not all(record.url for record in report.findings.new):
            fewer_comments = 0
        if fewer_comments is None and publisher.newer_head:
            return Skipped(_POSTED_FOR_OLDER_COMMIT.format(commit=report.head[:7]), report=report)
        if fewer_comments is None:
            current = _repair_overlap(publisher, initial, current)
            return _conclude(publisher, initial, current, result_of(report))
        max_comments = fewer_comments
        report = report.adding(_COMMENTS_REFUSED)


def confirm_review(publisher: Publisher, initial: PullState) -> RunResult:
    """For a head that is already reviewed: repairs the label and the status, and shows the latest answers."""
    current = publisher.read_again(initial)
    refresh_summary(publisher, current)
    return _conclude(publisher, initial, current, current.result.with_notes("This commit was already reviewed."))


def publish_nothing_to_review(publisher: Publisher, initial: PullState, change: Change) -> RunResult:
    """Concludes a run whose change has no file that a model would read."""
    current = publisher.read_again(initial)
    report = replace(current.report, merge_base=change.version.base, coverage=Coverage(left_out=change.left_out))
    return _conclude(publisher, initial, current, result_of(report))


def refresh_summary(publisher: Publisher, state: PullState) -> None:
    """Edits the summary to show what people have decided since it was written."""
    summary = state.head_summary  # an older head's is left to the run for the new head, whose edit this could undo
    if not (summary and summary.post.is_mine):
        return
    if body := refresh_summary_body(summary, state, publisher.api.repo.url):
        with publisher.optional("The summary could not be updated."):
            publisher.api.edit_review(summary.post.id, body)


def _repair_overlap(publisher: Publisher, initial: PullState, current: PullState) -> PullState:
    """Corrects the ids and the summary if another run posted at the same moment. Returns the state after that."""
    if not (current.summary and len(current.posted) > current.summary.marker.finding_count):
        return current
    for post, body in _correct_ids(current).items():
        with publisher.optional("A finding shows the id of another one, and could not be corrected."):
            if post in current.pull.reviews:
                publisher.api.edit_review(post.id, body)
            else:
                publisher.api.edit_thread_comment(post.id, body)
    current = publisher.read_again(initial)
    refresh_summary(publisher, current)
    return current


def _correct_ids(state: PullState) -> dict[Post, str]:
    """Returns the new text of each post in which a finding shows an id that belongs to another bug."""
    bodies: dict[Post, str] = {}
    for id_, posted in state.posted.items():
        body = bodies.get(posted.post, posted.post.body)
        marker = FindingsMarker.parse(body)
        if not (marker and posted.post.is_mine) or any(stored.id == id_ for stored in marker.findings):
            continue
        finding = posted.record.finding
        key = (finding.title, finding.origin.path, finding.origin.line)
        old = next(stored for stored in marker.findings if (stored.title, stored.path, stored.line) == key)
        findings = [stored.model_copy(update={"id": id_}) if stored is old else stored for stored in marker.findings]
        bodies[posted.post] = FindingsMarker(head=marker.head, findings=findings).replace_in(body.replace(old.id, id_))
    return bodies


def _count_as_complete(coverage: Coverage) -> Coverage:
    """Returns the coverage of an incomplete review whose unread files another run has read."""
    unchanged = (*coverage.unchanged, *(file.path for file in coverage.unread))
    return replace(coverage, unchanged=unchanged, unread=(), failures=())


def _reconcile(report: Report, decisions: Sequence[StoredDecision], current: PullState) -> Report:
    findings = reconcile_findings(report.findings, decisions, current)
    return replace(report, findings=findings, url=current.report.url, model=report.model or current.report.model)


def _try_posting(publisher: Publisher, plan: PostingPlan, decisions: Sequence[StoredDecision]) -> int | None:
    """Returns how many comments on lines to try next if GitHub refuses them, and otherwise None."""
    try:
        _post(publisher, plan, decisions)
    except InlineCommentsRejected:
        return 0
    except SecondaryRateLimit as error:
        comments = min(plan.max_comments, len(plan.report.findings.new))
        is_wait_too_long = (error.retry_after or 0) >= publisher.api.repo.client.deadline.left
        if not comments or is_wait_too_long:
            raise
        return comments // 2
    return None


def _post(publisher: Publisher, plan: PostingPlan, decisions: Sequence[StoredDecision]) -> None:
    """Posts the replies first and the summary last, so that a run which dies here can be run again."""
    api = publisher.api
    known_posts = plan.current.pull.post_ids
    for_summary = []
    for stored in decisions:
        posted = plan.current.posted.get(stored.finding)
        if posted and posted.has_stored(stored):
            continue
        # A fix that is only confirmed once more is stored without another reply.
        is_unposted = stored == plan.initial.posted[stored.finding].unposted_decision
        if posted and posted.thread and (is_unposted or posted.record.kind is not stored.decision):
            body = f"{entries.decision_reply(stored.to_decision())}\n\n{DecisionsMarker(decisions=[stored])}"
            api.reply(posted.thread, body, known_posts)
        else:
            for_summary.append(stored)
    _resolve_closed_threads(publisher, plan, decisions)

    if not (posts := lay_out_review(plan, for_summary)):
        return
    for page in posts.pages:
        api.post_review(plan.report.head, page, (), known_posts)
    if posts.summary_id:
        api.edit_review(posts.summary_id, posts.summary)
    else:
        api.post_review(plan.report.head, posts.summary, posts.comments, known_posts)


def _resolve_closed_threads(publisher: Publisher, plan: PostingPlan, decisions: Sequence[StoredDecision]) -> None:
    """Resolves the threads that this head closed. If one is open at a later run, a person has reopened it."""
    decided_now = {stored.finding for stored in decisions}
    is_first_run = plan.initial.head_summary is None  # or an earlier run stopped between its replies and its summary
    for record in plan.report.findings.earlier:
        posted = plan.current.posted.get(record.id)
        is_newly_closed = record.was_closed_at(plan.report.head) and (record.id in decided_now or is_first_run)
        if is_newly_closed and posted:
            publisher.resolve_threads(plan.current, posted)


def _conclude(publisher: Publisher, initial: PullState, current: PullState, result: RunResult) -> RunResult:
    """Sets the status, the label and the error comment."""
    is_labelled = current.pull.has_label(publisher.label)
    is_reviewed = isinstance(result, Reviewed)
    adds_label = is_reviewed and not is_labelled and publisher.may_label(current)
    if is_labelled and not is_reviewed:
        publisher.remove_label()
    if adds_label:
        publisher.show_status_and_add_label(current, result)
    else:
        publisher.show_status(current, result)
    if is_reviewed or changes_only_lock_files(result.report.coverage):
        publisher.delete_error_comments(current)
    else:
        publisher.put_error_comment(result, current.error_comments, current.pull.post_ids)
    _collapse_older_summaries(publisher, current)
    if adds_label:
        # This removes the label if a push has just arrived. Another run may also have failed meanwhile.
        publisher.delete_error_comments(publisher.read_again(initial))
    return result


def _collapse_older_summaries(publisher: Publisher, state: PullState) -> None:
    """Marks the job's older summaries as outdated. They keep their text, because findings are read from it."""
    newest = state.summary
    if newest is None:
        return
    for post, marker in find_summaries(state.pull, state.trust):
        is_older = post.is_mine and post.moment < newest.post.moment and state.job.owns_summary(marker)
        if is_older and not markdown.is_outdated(post.body):
            with publisher.optional("An older summary could not be marked as outdated."):
                publisher.api.edit_review(post.id, markdown.mark_outdated(post.body, newest.post.url))
