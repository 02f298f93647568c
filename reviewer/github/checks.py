"""This module reads whether GitHub would merge a pull request: its checks, reviews and branch protection."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from reviewer.github.client import Json
from reviewer.github.pulls import PullApi
from reviewer.github.queries import PAGE_FIELDS

_FIELDS = f"""mergeStateStatus reviewDecision isDraft
commits(last: 1) {{ nodes {{ commit {{ statusCheckRollup {{
  state contexts(first: 100, after: $after) {{ {PAGE_FIELDS} nodes {{
    ... on StatusContext {{ context state createdAt }}
    ... on CheckRun {{
      name conclusion startedAt checkSuite {{ createdAt workflowRun {{ event workflow {{ name }} }} }}
    }}
  }} }}
}} }} }} }}"""
# UNSTABLE only means that some run has not passed, and a later run may have replaced that one.
_UNBLOCKED_STATES = ("CLEAN", "HAS_HOOKS", "UNSTABLE", "UNKNOWN")
_BLOCKED_REASONS = {
    "BLOCKED": "branch protection blocks it",
    "BEHIND": "the branch is behind its base",
    "DIRTY": "it has a merge conflict",
}


class _CheckResult(Enum):
    RUNNING = auto()
    PASSED = auto()
    FAILED = auto()
    CANCELLED = auto()
    SKIPPED = auto()


_RESULT_BY_STATE = {
    None: _CheckResult.RUNNING,
    "PENDING": _CheckResult.RUNNING,
    "EXPECTED": _CheckResult.RUNNING,
    "SUCCESS": _CheckResult.PASSED,
    "NEUTRAL": _CheckResult.PASSED,
    "CANCELLED": _CheckResult.CANCELLED,
    "SKIPPED": _CheckResult.SKIPPED,
}


class _CheckRun(NamedTuple):
    check: str
    event: str  # The same job runs separately for a push and for its pull request, on different code.
    started: str
    result: _CheckResult


class MergeReadiness(NamedTuple):
    """Describes what, on GitHub's side, keeps a pull request from being merged."""

    failed: tuple[str, ...]  # The names of the checks that failed.
    running: tuple[str, ...]  # The names of the checks that have not finished.
    blocker: str  # Any other reason why it cannot be merged, as text for the user.
    has_conflict: bool
    is_known: bool  # False while GitHub is still computing whether it can be merged.

    @property
    def is_final(self) -> bool:
        """Returns True if waiting longer would not change whether the pull request can be merged."""
        return bool(self.failed) or self.has_conflict or (self.is_known and not self.running)


def read_merge_readiness(api: PullApi) -> MergeReadiness:
    """Reads the checks and the merge state of the pull request's head commit."""
    pull = _fetch_page(api, after=None)
    runs_by_check: dict[str, list[_CheckRun]] = {}
    for run in sorted(_collect_runs(api, pull), key=lambda run: run.started):
        runs_by_check.setdefault(run.check, []).append(run)
    results = {check: _combine_runs(runs) for check, runs in runs_by_check.items()}
    return MergeReadiness(
        failed=tuple(check for check, result in results.items() if result is _CheckResult.FAILED),
        running=tuple(check for check, result in results.items() if result is _CheckResult.RUNNING),
        blocker=_describe_blocker(pull),
        has_conflict=pull["mergeStateStatus"] == "DIRTY",
        is_known=pull["mergeStateStatus"] != "UNKNOWN",
    )


def _describe_blocker(pull: Json) -> str:
    state = pull["mergeStateStatus"]
    if pull["reviewDecision"] == "CHANGES_REQUESTED":
        return "a person has requested changes"
    if pull["isDraft"]:
        return "it is a draft"
    if state in _UNBLOCKED_STATES:
        return ""
    return _BLOCKED_REASONS.get(state, f"GitHub reports its merge state as {state}")


def _fetch_page(api: PullApi, after: str | None) -> Json:
    return api.repo.queries.run_on_pull(api.number, _FIELDS, after=after, optional="contexts")


def _collect_runs(api: PullApi, pull: Json) -> list[_CheckRun]:
    runs: list[_CheckRun] = []
    while rollup := pull["commits"]["nodes"][0]["commit"]["statusCheckRollup"]:
        contexts = rollup["contexts"]
        if None in contexts["nodes"]:  # A fine-grained token may see only the combined state.
            result = _parse_result(rollup["state"])
            return [_CheckRun(check="one that this token may not read", event="", started="", result=result)]
        runs += [_parse_run(node) for node in contexts["nodes"]]
        if not contexts["pageInfo"]["hasNextPage"]:
            break
        pull = _fetch_page(api, after=contexts["pageInfo"]["endCursor"])
    return runs


def _parse_run(node: Json) -> _CheckRun:
    is_commit_status = "context" in node
    if is_commit_status:
        result = _parse_result(node["state"])
        return _CheckRun(check=node["context"], event="", started=node["createdAt"], result=result)
    suite = node["checkSuite"]
    check = node["name"]
    event = ""
    if workflow_run := suite["workflowRun"]:
        check = f"{workflow_run['workflow']['name']} / {check}"
        event = workflow_run["event"]
    started = node["startedAt"] or suite["createdAt"]
    return _CheckRun(check=check, event=event, started=started, result=_parse_result(node["conclusion"]))


def _parse_result(state: str | None) -> _CheckResult:
    return _RESULT_BY_STATE.get(state, _CheckResult.FAILED)


def _combine_runs(runs: Sequence[_CheckRun]) -> _CheckResult:
    """Returns the result of one check from its runs, which are given oldest first.

    The latest run for each event counts. A cancelled or skipped run tested nothing, so it does not replace another.
    """
    results = {run.result for run in runs}
    if _CheckResult.RUNNING in results:
        return _CheckResult.RUNNING
    latest = {run.event: run.result for run in runs if run.result in (_CheckResult.PASSED, _CheckResult.FAILED)}
    was_only_cancelled = _CheckResult.CANCELLED in results and not latest
    if _CheckResult.FAILED in latest.values() or was_only_cancelled:
        return _CheckResult.FAILED
    return _CheckResult.PASSED
