"""Finds the reasons why `ship` must not merge a pull request. Each reason is a part of a sentence."""

import tempfile
from collections.abc import Collection
from pathlib import Path

from reviewer.changes.pull_request import load_change
from reviewer.changes.rules import is_rules_file
from reviewer.config.policy import POLICY_FILE
from reviewer.config.settings import Settings
from reviewer.domain.change import Change
from reviewer.domain.decision import DecisionKind
from reviewer.domain.finding import Severity, at_least
from reviewer.domain.merge_decision import decide_merge
from reviewer.github.checks import MergeReadiness
from reviewer.github.pulls import PullApi
from reviewer.github.repository import RepositoryApi
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.state.waiting_comments import find_waiting_comment
from reviewer.support.retry import Deadline
from reviewer.writer.maintainers import is_maintainer, unresolved_threads
from reviewer.writer.messages import UNFINISHED_HEADING, parse_unfinished
from reviewer.writer.report import format_names


def finding_blockers(state: PullState, first_ids: Collection[str], fail_on: Severity | None) -> list[str]:
    """Lists the findings that block merging. Each of `first_ids`, from the first review, needs an answer."""
    threshold: Severity = "high"
    if fail_on and at_least("high", fail_on):
        threshold = fail_on
    needs_answer = set(first_ids) - {id_ for id_, posted in state.posted.items() if posted.answers}
    unanswered = [record for record in state.findings.open if record.id in needs_answer]
    reasons = [f"{record.id} has no answer" for record in unanswered]
    for record in decide_merge(state.result, threshold).blocking:
        if record.kind is DecisionKind.DECLINED:
            reasons.append(f"{record.id} is {record.finding.severity}, and the writer skipped it")
        elif record not in unanswered:
            reasons.append(f"{record.id} is {record.finding.severity} and not confirmed as fixed")
    return reasons


def read_unfinished(repo: RepositoryApi, state: PullState) -> list[str]:
    """Returns the unfinished work that is listed on the pull request, where a person can check it off."""
    posts = [state.pull.body]
    for post in state.pull.comments:
        if UNFINISHED_HEADING in post.body and (post.is_mine or is_maintainer(repo, post.author)):
            posts.append(post.body)
    return parse_unfinished(posts)


def discussion_blockers(api: PullApi, state: PullState) -> list[str]:
    """Lists the unfinished work and the maintainers' comments that block merging."""
    repo = api.repo
    reasons = []
    if read_unfinished(repo, state):
        reasons.append("the pull request lists work that the writer did not finish")
    for thread in unresolved_threads(repo, state):
        reasons.append(f"a maintainer's thread is unresolved ({thread.posts[0].url})")
    for record in state.findings.all:
        if remark := find_waiting_comment(state.posted[record.id], state.trust):
            answer = "--skipped REASON"
            if record.state == "fixed":
                answer = "--fixed"
            reasons.append(
                f"a maintainer's comment on {record.id} is waiting for an answer ({remark.url}): "
                f"once it is dealt with, run `codex-review reply {api.number} {record.id} {answer}`"
            )
    return reasons


def file_blockers(api: PullApi, state: PullState, settings: Settings, review_workflows: Collection[str]) -> list[str]:
    """Lists the changed files that a person must read: those that no model read, and the review's own rules."""
    with tempfile.TemporaryDirectory() as scratch:
        deadline = Deadline(max(settings.timeout_minutes * 60, 60))
        change = load_change(api, state.pull, None, settings, Path(scratch), deadline).change
    rule_paths = {POLICY_FILE, *review_workflows, *change.rules}
    reasons = []
    if rules := {path for path in change.paths if path in rule_paths or is_rules_file(path)}:
        reasons.append(f"it changes the review's rules ({format_names(rules)})")
    if unread := _unread_paths(change, state):
        reasons.append(f"no model read {format_names(unread)}")
    return reasons


def _unread_paths(change: Change, state: PullState) -> frozenset[str]:
    """Returns the paths that the review did not read. Its workflow may exclude more than the local settings do."""
    read: frozenset[str] = frozenset()
    if checkpoint := state.checkpoint:
        read = checkpoint.read.unchanged_in(change, checkpoint.version)
    without_lines = {file.path for file in change.left_out if file.has_no_lines}
    old_names = change.renames.keys() - change.hidden_paths
    return change.paths - read - without_lines - old_names


def github_blockers(ready: MergeReadiness) -> list[str]:
    """Lists the failed checks, and GitHub's own reason for refusing a merge."""
    reasons = []
    if ready.failed:
        reasons.append(f"a check on GitHub failed ({format_names(ready.failed)})")
    if ready.blocker and ready.is_final:  # until then, required checks block every pull request
        reasons.append(ready.blocker)
    return reasons
