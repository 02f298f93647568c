"""Reads the comments of people with write access. Nobody else's comments reach the writer."""

import functools

from reviewer.changes.issues import format_comments, is_maintainer
from reviewer.domain.finding import TrackedFinding
from reviewer.github import shipping
from reviewer.github.repository import RepositoryApi
from reviewer.pull.state.keywords import is_by_writer
from reviewer.pull.state.markers import has_marker
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.state.waiting_comments import WaitingComment, find_waiting_comments
from reviewer.writer.messages import UNFINISHED_HEADING


def comments_on_finding(repo: RepositoryApi, state: PullState, record: TrackedFinding) -> list[str]:
    """Returns the maintainers' comments on a finding. The reviewer and the writer may post under their logins."""
    posts = [post for post in state.posted[record.id].replies if not (has_marker(post.body) or is_by_writer(post))]
    return format_comments(post for post in posts if is_maintainer(repo, post.author))


def read_waiting_comments(repo: RepositoryApi, state: PullState) -> list[WaitingComment]:
    """Returns the maintainers' comments that stop a merge. The writer's list of unfinished work is not one."""
    comments = find_waiting_comments(state, functools.partial(is_maintainer, repo))
    return [comment for comment in comments if not comment.post.body.startswith(UNFINISHED_HEADING)]


def review_comments(repo: RepositoryApi, state: PullState) -> list[str]:
    """Returns the maintainers' unresolved review comments and review texts.

    Comments on a finding that needs an answer are left out, because the writer gets those with the finding.
    """
    posts = []
    for post, thread, findings in read_waiting_comments(repo, state):
        is_about_open_finding = any(posted.record.needs_answer for posted in findings)
        if (thread or post in state.pull.reviews) and not is_about_open_finding:
            posts.append(post)
    if not posts:
        return []
    places = shipping.read_comment_places(repo, state.pull)
    return format_comments(post._replace(body=f"({places.get(post.id, 'review')}) {post.body}") for post in posts)
