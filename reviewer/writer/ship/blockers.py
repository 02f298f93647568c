"""Finds the reasons why a pull request must not be merged. Each reason is a part of a sentence."""

from collections.abc import Iterable, Sequence

from reviewer.changes.issues import find_closed_issues, is_maintainer
from reviewer.changes.pull_request import load_changed_files
from reviewer.changes.rules import is_rules_file
from reviewer.config.policy import POLICY_FILE
from reviewer.config.settings import Settings
from reviewer.domain.change import Change
from reviewer.domain.decision import DecisionKind
from reviewer.domain.finding import Severity, TrackedFinding, at_least
from reviewer.domain.merge_decision import decide_merge
from reviewer.github import shipping
from reviewer.github.checks import CHANGES_REQUESTED, MergeReadiness
from reviewer.github.models import PullRequest
from reviewer.github.pulls import PullApi
from reviewer.github.repository import RepositoryApi
from reviewer.pull.state.keywords import unquoted_text, visible_text
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.state.waiting_comments import WaitingComment
from reviewer.support.text import clip_line, count
from reviewer.writer.errors import format_names
from reviewer.writer.fix.feedback import list_waiting_comments
from reviewer.writer.messages import UNFINISHED_HEADING, parse_unfinished
from reviewer.writer.ship import conventions

_MAX_LISTED_COMMENTS = 10
_MAX_QUOTED_CHARACTERS = 300


def format_blockers(heading: str, reasons: Sequence[str], advice: str = "") -> str:
    """Returns a message with the reasons: a sentence for one, and a list for several."""
    if len(reasons) == 1:
        return f"{heading}: {reasons[0]}. {advice}".rstrip()
    return "\n".join([f"{heading}:", *(f"- {reason}" for reason in reasons), advice]).rstrip()


def finding_blockers(state: PullState, fail_on: Severity | None) -> list[str]:
    """Lists the findings that block merging. Each finding of the first review needs an answer, however minor."""
    threshold: Severity = "high"
    if fail_on and at_least("high", fail_on):
        threshold = fail_on
    unanswered = [
        record for record in list_first_findings(state) if record.needs_answer and not state.posted[record.id].answers
    ]
    reasons = [f"{record.id} has no answer" for record in unanswered]
    for record in decide_merge(state.result, threshold).blocking:
        if record.kind is DecisionKind.DECLINED:
            reasons.append(f"{record.id} is {record.finding.severity}, and the writer skipped it")
        elif record not in unanswered:
            reasons.append(f"{record.id} is {record.finding.severity} and not confirmed as fixed")
    return reasons


def list_first_findings(state: PullState) -> list[TrackedFinding]:
    """Returns the findings of the first commit whose review raised any."""
    records = state.findings.all
    if not records:
        return []
    first = min(state.posted.values(), key=lambda posted: posted.post.moment).record
    return [record for record in records if record.finding.origin.commit == first.finding.origin.commit]


def read_unfinished(repo: RepositoryApi, state: PullState) -> list[str]:
    """Returns the unfinished work that is listed on the pull request, where a person can check it off."""
    posts = [state.pull.body]
    for post in state.pull.comments:
        if UNFINISHED_HEADING in post.body and (post.is_mine or is_maintainer(repo, post.author)):
            posts.append(post.body)
    return parse_unfinished(posts)


def discussion_blockers(api: PullApi, state: PullState) -> list[str]:
    """Lists the maintainers' reviews and comments that block merging."""

    def has_write_access(login: str) -> bool:
        """Unlike `is_maintainer`, this raises if GitHub will not say, so that no objection is passed over."""
        return not login.endswith("[bot]") and api.repo.has_write_access(login)

    reasons = []
    if any(has_write_access(login) for login in _list_requesting_changes(state.pull)):
        reasons.append(CHANGES_REQUESTED)
    comments = list_waiting_comments(state, has_write_access)
    reasons += [_describe_comment(api, comment) for comment in comments[:_MAX_LISTED_COMMENTS]]
    if unlisted := comments[_MAX_LISTED_COMMENTS:]:
        reasons.append(f"maintainers wrote {count(len(unlisted), 'more comment')} that nobody has cleared")
    return reasons


def _list_requesting_changes(pull: PullRequest) -> list[str]:
    """Returns who requests changes. GitHub's `reviewDecision` shows that only where reviews are required."""
    latest = {}
    for review in sorted(pull.reviews, key=lambda review: review.moment):
        if review.review_state != "COMMENTED":
            latest[review.author] = review.review_state
    return [login for login, review_state in latest.items() if review_state == "CHANGES_REQUESTED"]


def _describe_comment(api: PullApi, comment: WaitingComment) -> str:
    """Quotes a maintainer's comment, and lists the ways to clear it."""
    post = comment.post
    ways = []
    if comment.thread and not comment.thread.resolved_by:
        ways.append("resolve its thread")
    commands = []
    for posted in comment.findings:
        is_fixed = posted.record.kind in (DecisionKind.CLAIMED, DecisionKind.FIXED)
        answer = "--fixed" if is_fixed else "--skipped REASON"
        commands.append(f"`codex-review reply {api.number} {posted.record.id} {answer}`")
    if commands:
        ways.append(f"run {' and '.join(commands)}")
    ways.append("hide it")
    text = clip_line(unquoted_text(post) or visible_text(post), _MAX_QUOTED_CHARACTERS)
    return (
        f'{post.author} wrote "{text}" ({post.url}). '
        f"To clear this comment, a maintainer can {', or '.join(ways)}. An approval by {post.author} also clears it"
    )


def issue_blockers(repo: RepositoryApi, pull: PullRequest, other_issues: Iterable[int]) -> list[str]:
    """Lists those of the linked issues and of `other_issues` that were closed because the work is not wanted."""
    linked = [issue.number for name, issue in pull.closes if name.casefold() == repo.name.casefold()]
    numbers = sorted({*other_issues, *linked, *find_closed_issues(repo, pull.body)})
    reasons = []
    for number, issue in shipping.read_issues(repo, numbers).items():
        if issue.is_abandoned:
            reasons.append(f"#{number} was closed as {issue.state_reason.replace('_', ' ')}")
    return reasons


def file_blockers(api: PullApi, state: PullState, settings: Settings) -> list[str]:
    """Lists the changed files that a person must read: those that no model read, and the review's own rules."""
    change = load_changed_files(api, state.pull, settings)
    rules = set()
    for path in change.paths:
        is_rule = path == POLICY_FILE or path in change.rules or is_rules_file(path)
        if is_rule or conventions.is_review_workflow(api.repo, change.version.base, path):
            rules.add(path)
    reasons = []
    if rules:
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
    if ready.blocker:
        reasons.append(ready.blocker)
    return reasons


def describe_unmergeable(ready: MergeReadiness) -> str:
    """Returns why GitHub is not ready to merge after the wait for CI, although no check has failed."""
    if ready.running:
        return f"CI did not end within --timeout-minutes ({format_names(ready.running)})"
    if ready.needs_approval:
        return "branch protection requires an approving review"
    if ready.merge_state == "BLOCKED":
        return "branch protection blocks it, and its page on GitHub shows why"
    return f"GitHub still reports its merge state as {ready.merge_state}"
