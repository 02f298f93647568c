"""Reading a pull request's findings, waiting for its review, and answering them."""

import time
from collections.abc import Iterator, Mapping

from reviewer.core.decision import Decision, Kind, Role
from reviewer.core.errors import GitHubPermissionError, NoReviewError, ReviewError, UsageError
from reviewer.core.phrasing import fitting
from reviewer.core.result import Pending, RunResult
from reviewer.github import shipping
from reviewer.github.client import GitHubError
from reviewer.github.pulls import Posted, PullApi
from reviewer.github.values import Moment
from reviewer.handoff.maintainers import is_maintainer
from reviewer.pull.keywords import format_answer
from reviewer.pull.pull_state import PullState, read_state
from reviewer.pull.remarks import find_waiting_comment, may_resolve_thread
from reviewer.retry import Deadline

_LONGEST_POLL_SECONDS = 15
_COMMENT_CHARACTERS = 50_000  # GitHub takes 65,536


def standing(api: PullApi, reviewer: str) -> PullState:
    """Only a trusted marker says that a head was reviewed. The label does not."""
    return read_state(api, reviewer_login=reviewer)


def polls(seconds: float) -> Iterator[None]:
    """At once, then ever more slowly, and once more at the time limit."""
    deadline, pause = Deadline(seconds), 1.0
    yield
    while deadline.left:
        time.sleep(min(pause, deadline.left))
        pause = min(pause * 1.3, _LONGEST_POLL_SECONDS)
        yield


def wait_for_review(api: PullApi, reviewer: str, seconds: float, replaced: str = "") -> tuple[PullState, RunResult]:
    """`replaced` is a head that was just pushed over, which GitHub may still show for a moment."""
    for _ in polls(seconds):
        now = standing(api, reviewer)
        if not now.pull.is_open or (now.result.status != "pending" and now.pull.head != replaced):
            return now, now.result
        if now.is_paused:
            advice = "Comment `/codex-review resume` on it."
            return now, _never_came(now, NoReviewError("The pull request's reviews are paused.", advice=advice))
    return now, _never_came(now, NoReviewError("No review came within `--timeout-minutes`."))


def _never_came(now: PullState, error: ReviewError) -> RunResult:
    return Pending(error, report=now.report)


def resolve_confirmed_fixes(api: PullApi, now: PullState) -> list[str]:
    """The action's own token may not resolve a thread. Returns a note for each that this one could not either."""
    notes = []
    for posted in now.posted.values():
        thread = posted.thread
        if thread and posted.record.kind is Kind.FIXED and may_resolve_thread(posted, now.trust):
            try:
                api.resolve(thread)
            except GitHubError as error:
                notes.append(f"The thread at {thread.posts[0].url} could not be resolved. {error.cause}")
    return notes


def answer(api: PullApi, now: PullState, id_: str, decision: Decision) -> str:
    """Posts a claim or a skip, unless it already stands. Returns its address."""
    if id_ not in now.posted:
        raise UsageError(f"The pull request has no finding {id_}. `codex-review findings` lists them.")
    posted = _already_posted(now, id_, decision) or _post(api, now, id_, decision)
    if not is_maintainer(api.repo, posted.author):
        cause = f"The answer is posted at {posted.url}, but it counts only from someone with write access."
        raise GitHubPermissionError(cause, advice="Ask a maintainer to answer.")
    return posted.url


def answer_all(api: PullApi, now: PullState, decisions: Mapping[str, Decision]) -> list[str]:
    """Posts those that do not already stand. Returns a note if they do not count.

    Claims without a thread share a comment: each post is a request, a notification and a run of the action.
    A skip keeps its own, since the judge may weigh that post as an objection.
    """
    posts, claims = [], []
    for id_, decision in decisions.items():
        if posted := _already_posted(now, id_, decision):
            posts.append(posted)
        elif decision.kind is Kind.CLAIMED and not now.posted[id_].thread:
            claims.append(_words(now, id_, decision))
        else:
            posts.append(_post(api, now, id_, decision))
    while together := fitting(claims, _COMMENT_CHARACTERS):
        posts.append(api.post_comment("\n\n".join(together), now.pull.post_ids))
        claims = claims[len(together) :]
    if posts and not is_maintainer(api.repo, posts[0].author):
        return ["The answers are posted, but count only from someone with write access. A review still checks a fix."]
    return []


def _post(api: PullApi, now: PullState, id_: str, decision: Decision) -> Posted:
    thread, body = now.posted[id_].thread, _words(now, id_, decision)
    if not thread:
        return api.post_comment(body, now.pull.post_ids)
    if thread.resolved_by and decision.role is Role.WRITER and now.posted[id_].record.state == "open":
        shipping.unresolve(api.repo, thread)  # or the old resolving would read as a person's consent to this
    return api.reply(thread, body, now.pull.post_ids)


def _words(now: PullState, id_: str, decision: Decision) -> str:
    if now.posted[id_].thread:
        return format_answer(decision)
    return format_answer(decision, named_finding=id_)


def _already_posted(now: PullState, id_: str, decision: Decision) -> Posted | None:
    """This very answer, unless something since calls for it again."""
    if now.posted[id_].record.kind is Kind.REOPENED and not decision.commit:  # a new claim, after one that failed
        return None
    if decision.role is Role.PERSON and find_waiting_comment(now.posted[id_], now.trust):
        return None
    posts, words = now.pull.comments, _words(now, id_, decision)
    if thread := now.posted[id_].thread:
        posts = thread.posts
    last_answer = max((given.post.moment for given in now.posted[id_].answers), default=Moment())
    for post in posts:  # not among the answers if this login lacks write access
        if post.is_mine and post.moment >= last_answer and words in post.body.strip().splitlines():
            return Posted(post.url, post.author)
    return None
