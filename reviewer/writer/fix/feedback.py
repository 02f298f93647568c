"""Reads what people and CI say about a pull request. Only the comments of maintainers reach the writer."""

import functools

from reviewer.changes.issues import format_comments, is_maintainer
from reviewer.github import shipping
from reviewer.github.job_logs import read_failed_jobs
from reviewer.github.pulls import PullApi
from reviewer.github.repository import RepositoryApi
from reviewer.pull.state.findings import PostedFinding
from reviewer.pull.state.keywords import is_by_writer
from reviewer.pull.state.markers import has_marker
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.state.waiting_comments import IsMaintainer, WaitingComment, find_waiting_comments
from reviewer.writer.messages import UNFINISHED_HEADING
from reviewer.writer.writer import Feedback


def read_feedback(api: PullApi, state: PullState) -> Feedback:
    """Returns the jobs that have failed on the head so far, and the review comments that are not resolved."""
    jobs = read_failed_jobs(api)
    if state.result.error:  # the action's own job, which logs this line, is nothing that the writer can repair
        jobs = [job for job in jobs if f"Review: {state.result.status}" not in job.log]
    return Feedback(jobs, _read_review_comments(api, state))


def read_finding_comments(repo: RepositoryApi, posted: PostedFinding) -> list[str]:
    """Returns the maintainers' comments on a finding. The reviewer and the writer may post under their logins."""
    posts = [post for post in posted.replies if not (has_marker(post.body) or is_by_writer(post))]
    return format_comments(post for post in posts if is_maintainer(repo, post.author))


def list_waiting_comments(state: PullState, has_write_access: IsMaintainer) -> list[WaitingComment]:
    """Returns the maintainers' comments that stop a merge. The writer's list of unfinished work is not one."""
    comments = find_waiting_comments(state, has_write_access)
    return [comment for comment in comments if not comment.post.body.startswith(UNFINISHED_HEADING)]


def _read_review_comments(api: PullApi, state: PullState) -> list[str]:
    """Comments on a finding that needs an answer are left out, because the writer gets those with the finding."""
    posts = []
    for post, thread, findings in list_waiting_comments(state, functools.partial(is_maintainer, api.repo)):
        is_about_open_finding = any(posted.record.needs_answer for posted in findings)
        if (thread or post in state.pull.reviews) and not is_about_open_finding:
            posts.append(post)
    if not posts:
        return []
    places = shipping.read_comment_places(api)
    return format_comments(post._replace(body=f"({places.get(post.id, 'review')}) {post.body}") for post in posts)
