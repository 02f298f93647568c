"""Why `ship` leaves a pull request to a person. Each function returns its reasons as parts of a sentence."""

import tempfile
from collections.abc import Collection
from pathlib import Path

from reviewer.core.change import Change
from reviewer.core.decision import Kind
from reviewer.core.finding import Severity, at_least
from reviewer.core.gate import decide_merge
from reviewer.core.policy import POLICY_FILE
from reviewer.core.settings import Settings
from reviewer.git.rules import is_rules_file
from reviewer.github.pulls import PullApi
from reviewer.github.readiness import Readiness
from reviewer.github.repository import Repo
from reviewer.handoff.maintainers import is_maintainer, unresolved_threads
from reviewer.handoff.messages import UNFINISHED, still_unfinished
from reviewer.handoff.report import some_of
from reviewer.pull.pull_state import PullState
from reviewer.pull.remarks import find_waiting_comment
from reviewer.pull.source import load_change
from reviewer.retry import Deadline


def of_findings(now: PullState, first_ids: Collection[str], fail_on: Severity | None) -> list[str]:
    """`first_ids` are the findings of the first review, each of which is owed an answer."""
    threshold: Severity = "high"
    if fail_on and at_least("high", fail_on):
        threshold = fail_on
    owed = set(first_ids) - {id_ for id_, posted in now.posted.items() if posted.answers}
    unanswered = [record for record in now.findings.open if record.id in owed]
    reasons = [f"{record.id} has no answer" for record in unanswered]
    for record in decide_merge(now.result, threshold).blocking:
        if record.kind is Kind.DECLINED:
            reasons.append(f"{record.id} is {record.finding.severity}, and the writer skipped it")
        elif record not in unanswered:
            reasons.append(f"{record.id} is {record.finding.severity} and not confirmed as fixed")
    return reasons


def unfinished(repo: Repo, now: PullState) -> list[str]:
    """Read from the pull request, so that it holds in every checkout, and a person can tick it off."""
    posts = [now.pull.body]
    for post in now.pull.comments:
        if UNFINISHED in post.body and (post.is_mine or is_maintainer(repo, post.author)):
            posts.append(post.body)
    return still_unfinished(posts)


def of_people(api: PullApi, now: PullState) -> list[str]:
    repo, reasons = api.repo, []
    if unfinished(repo, now):
        reasons.append("the pull request lists work that the writer did not finish")
    for thread in unresolved_threads(repo, now):
        reasons.append(f"a maintainer's thread is unresolved ({thread.posts[0].url})")
    for record in now.findings.all:
        if remark := find_waiting_comment(now.posted[record.id], now.trust):
            answer = "--skipped REASON"
            if record.state == "fixed":
                answer = "--fixed"
            reasons.append(
                f"a maintainer's last word on {record.id} settled nothing ({remark.url}): "
                f"once it is dealt with, run `codex-review reply {api.number} {record.id} {answer}`"
            )
    return reasons


def of_files(api: PullApi, now: PullState, settings: Settings, review_workflows: Collection[str]) -> list[str]:
    """A review cannot vouch for what it did not read, nor for a change to its own rules."""
    with tempfile.TemporaryDirectory() as scratch:
        deadline = Deadline(max(settings.timeout_minutes * 60, 60))
        change = load_change(api, now.pull, None, settings, Path(scratch), deadline).change
    steering = {POLICY_FILE, *review_workflows, *change.rules}
    reasons = []
    if rules := {path for path in change.paths if path in steering or is_rules_file(path)}:
        reasons.append(f"it changes the review's rules ({some_of(rules)})")
    if unread := _unread(change, now):
        reasons.append(f"no model read {some_of(unread)}")
    return reasons


def _unread(change: Change, now: PullState) -> frozenset[str]:
    """By the review's own account: its workflow may exclude more than this machine knows of."""
    read: frozenset[str] = frozenset()
    if checkpoint := now.checkpoint:
        read = checkpoint.read.unchanged_in(change, checkpoint.version)
    without_lines = {file.path for file in change.left_out if file.has_no_lines}
    old_names = change.renames.keys() - change.hidden_paths
    return change.paths - read - without_lines - old_names


def of_github(ready: Readiness) -> list[str]:
    reasons = []
    if ready.failed:
        reasons.append(f"CI is red: a check on GitHub failed ({some_of(ready.failed)})")
    if ready.obstacle and ready.is_final:  # until then, required checks block every pull request
        reasons.append(ready.obstacle)
    return reasons
