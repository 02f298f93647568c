"""Waits for a pull request's review, and posts answers to its findings."""

import time
from collections.abc import Iterator, Mapping

from reviewer.changes.issues import is_maintainer
from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.domain.result import Pending, RunResult
from reviewer.github import shipping
from reviewer.github.checks import has_conflict
from reviewer.github.client import GitHubError
from reviewer.github.models import PostTime
from reviewer.github.pulls import CreatedPost, PullApi
from reviewer.pull.publish.threads import resolve_thread
from reviewer.pull.state.keywords import format_answer
from reviewer.pull.state.pull_state import PullState, read_state
from reviewer.pull.state.waiting_comments import find_waiting_comments
from reviewer.pull.unreviewed import explain_missing_review
from reviewer.support.errors import GitHubPermissionError, NoReviewError, UsageError
from reviewer.support.retry import Deadline
from reviewer.support.text import limit_rows

_MAX_POLL_SECONDS = 15
_MAX_COMMENT_CHARACTERS = 50_000  # GitHub takes 65,536


def read_pull_state(api: PullApi, reviewer: str) -> PullState:
    """Reads the pull request's state. `reviewer` is another login whose reviews are trusted."""
    return explain_missing_review(api, read_state(api, reviewer_login=reviewer))


def poll_with_backoff(seconds: float) -> Iterator[None]:
    """Yields at once, then after ever longer pauses, and a last time after `seconds`."""
    deadline = Deadline(seconds)
    pause = 1.0
    yield
    while deadline.left:
        time.sleep(min(pause, deadline.left))
        pause = min(pause * 1.3, _MAX_POLL_SECONDS)
        yield


def wait_for_review(api: PullApi, reviewer: str, seconds: float, replaced: str = "") -> tuple[PullState, RunResult]:
    """Waits until the current head has a review or none can come, and returns the state and the result.

    `replaced` is the head before our own push, which GitHub may still show for a moment.
    """
    for _ in poll_with_backoff(seconds):
        state = read_pull_state(api, reviewer)
        if not state.pull.is_open:
            return state, state.result
        if state.pull.head == replaced:
            continue
        if state.result.status != "pending":
            return state, state.result
        if error := _explain_why_none_comes(api, state):
            return state, Pending(error, report=state.report)
    return state, Pending(NoReviewError("No review came within `--timeout-minutes`."), report=state.report)


def _explain_why_none_comes(api: PullApi, state: PullState) -> NoReviewError | None:
    if state.skip_reason:
        return NoReviewError(state.skip_reason, advice="Then run this command again.")
    if has_conflict(api):
        cause = "GitHub starts no review while the pull request has a merge conflict."
        return NoReviewError(cause, advice=f"Merge {state.pull.position.base_branch} into the branch, and push.")
    return None


def resolve_confirmed_fixes(api: PullApi, state: PullState) -> list[str]:
    """Resolves the threads of confirmed fixes, which the action's own token may be unable to do.

    Returns a note for each thread that could not be resolved.
    """
    notes = []
    for posted in state.posted.values():
        thread = posted.thread
        if thread and posted.record.kind is DecisionKind.FIXED:
            try:
                resolve_thread(api, state, posted)
            except GitHubError as error:
                notes.append(f"The thread at {thread.posts[0].url} could not be resolved. {error.cause}")
    return notes


def post_answer(api: PullApi, state: PullState, finding_id: str, decision: Decision) -> str:
    """Answers one finding as fixed or skipped, unless that answer is already posted. Returns the answer's URL."""
    if finding_id not in state.posted:
        raise UsageError(f"The pull request has no finding {finding_id}. `codex-review findings` lists them.")
    posted = _find_duplicate(state, finding_id, decision) or _post(api, state, finding_id, decision)
    if not is_maintainer(api.repo, posted.author):
        cause = f"The answer is posted at {posted.url}, but it counts only from someone with write access."
        raise GitHubPermissionError(cause, advice="Ask a maintainer to answer.")
    return posted.url


def post_answers(api: PullApi, state: PullState, decisions: Mapping[str, Decision]) -> list[str]:
    """Posts the answers that are not already posted. Returns a note if this login's answers do not count.

    Fixes of findings without a thread share one comment, because each post sends a notification and runs the action.
    Each skip gets its own comment, because the judge may read it as an objection.
    """
    posts = []
    claims = []
    for finding_id, decision in decisions.items():
        if posted := _find_duplicate(state, finding_id, decision):
            posts.append(posted)
        elif decision.kind is DecisionKind.CLAIMED and not state.posted[finding_id].thread:
            claims.append(_answer_text(state, finding_id, decision))
        else:
            posts.append(_post(api, state, finding_id, decision))
    while batch := limit_rows(claims, _MAX_COMMENT_CHARACTERS):
        posts.append(api.post_comment("\n\n".join(batch), state.pull.post_ids))
        claims = claims[len(batch) :]
    if posts and not is_maintainer(api.repo, posts[0].author):
        return ["The answers are posted, but count only from someone with write access. A review still checks a fix."]
    return []


def _post(api: PullApi, state: PullState, finding_id: str, decision: Decision) -> CreatedPost:
    thread = state.posted[finding_id].thread
    body = _answer_text(state, finding_id, decision)
    if not thread:
        return api.post_comment(body, state.pull.post_ids)
    if thread.resolved_by and decision.role is Role.WRITER and state.posted[finding_id].record.needs_answer:
        shipping.unresolve_thread(api.repo, thread)  # or the earlier resolution would count as a person's approval
    return api.reply(thread, body, state.pull.post_ids)


def _answer_text(state: PullState, finding_id: str, decision: Decision) -> str:
    if state.posted[finding_id].thread:
        return format_answer(decision)
    return format_answer(decision, named_finding=finding_id)


def _find_duplicate(state: PullState, finding_id: str, decision: Decision) -> CreatedPost | None:
    """Returns the post that already gives this answer, unless the finding has needed a new answer since."""
    was_reopened = state.posted[finding_id].record.kind is DecisionKind.REOPENED
    if was_reopened and not decision.commit:  # a new claim, after one that failed
        return None
    if decision.role is Role.PERSON:  # a person's answer also clears the comments before it
        for comment in find_waiting_comments(state, state.trust.is_maintainer):
            if state.posted[finding_id] in comment.findings:
                return None
    posts = state.pull.comments
    text = _answer_text(state, finding_id, decision)
    if thread := state.posted[finding_id].thread:
        posts = thread.posts
    last_answer = max((earlier.post.moment for earlier in state.posted[finding_id].answers), default=PostTime())
    for post in posts:  # not just the answers, which leave out a login without write access
        is_latest = post.moment >= last_answer
        if post.is_mine and is_latest and text in post.body.strip().splitlines():
            return CreatedPost(post.url, post.author)
    return None
