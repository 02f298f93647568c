"""Reads whether GitHub would merge a pull request: its checks, reviews and branch protection."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from reviewer.github.client import Json
from reviewer.github.pulls import PullApi
from reviewer.github.queries import PAGE_FIELDS

_FIELDS = f"""headRefOid mergeStateStatus reviewDecision isDraft isMergeQueueEnabled
commits(last: 1) {{ nodes {{ commit {{ statusCheckRollup {{
  state contexts(first: 100, after: $after) {{ {PAGE_FIELDS} nodes {{
    ... on StatusContext {{ context state createdAt }}
    ... on CheckRun {{
      databaseId name conclusion startedAt checkSuite {{ createdAt workflowRun {{ event workflow {{ name }} }} }}
    }}
  }} }}
}} }} }} }}"""
_SUITE_FIELDS = f"""commits(last: 1) {{ nodes {{ commit {{ checkSuites(first: 100, after: $after) {{
  {PAGE_FIELDS} nodes {{ status conclusion createdAt workflowRun {{ event workflow {{ name }} }} }}
}} }} }} }}"""
CONFLICT = "it has a merge conflict with its base branch"
CHANGES_REQUESTED = "a person has requested changes"
# UNSTABLE only means that some run has not passed, and a later run may have replaced that one.
_MERGEABLE_STATES = ("CLEAN", "HAS_HOOKS", "UNSTABLE")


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
    job_id: int | None = None
    workflow: str = ""


class MergeReadiness(NamedTuple):
    """Describes what, on GitHub's side, keeps a pull request from being merged."""

    head: str
    failed: tuple[str, ...]  # The names of the checks that failed.
    failed_job_ids: Mapping[str, int]  # The id of the failed run, for those checks that are jobs.
    running: tuple[str, ...]  # The names of the checks and workflows that have not finished, or not started.
    blocker: str  # A reason that no check can change, as text for the user.
    merge_state: str  # GitHub's `mergeStateStatus`. It is UNKNOWN or BLOCKED for a while after a change.
    needs_approval: bool
    has_merge_queue: bool

    @property
    def is_mergeable(self) -> bool:
        """Returns True if every check has passed, and GitHub would merge without an administrator's rights."""
        return self.merge_state in _MERGEABLE_STATES and not (self.failed or self.running or self.blocker)


def read_merge_readiness(api: PullApi) -> MergeReadiness:
    """Reads the checks and the merge state of the pull request's head commit."""
    # The workflows are read first: once one is over, all its jobs are listed.
    workflows = _combine_by_check(_list_workflow_runs(api))
    pull = _fetch_page(api, after=None)
    runs = []
    for run in sorted(_collect_runs(api, pull), key=lambda run: run.started):
        # A new run of a workflow cancels the old one's jobs before it has any of its own.
        may_be_replaced = run.result is _CheckResult.CANCELLED and workflows.get(run.workflow) is _CheckResult.RUNNING
        if not may_be_replaced:
            runs.append(run)
    results = _combine_by_check(runs)
    # A workflow that is queued, is between two jobs or failed to start has no job that shows it.
    for workflow, result in workflows.items():
        if not any(run.workflow == workflow and results[run.check] is result for run in runs):
            results[f"{workflow} (workflow)"] = result
    failed = tuple(check for check, result in results.items() if result is _CheckResult.FAILED)
    failed_jobs = [run for run in runs if run.check in failed and run.result is _CheckResult.FAILED]
    return MergeReadiness(
        head=pull["headRefOid"],
        failed=failed,
        failed_job_ids={run.check: run.job_id for run in failed_jobs if run.job_id},
        running=tuple(check for check, result in results.items() if result is _CheckResult.RUNNING),
        blocker=_describe_blocker(pull),
        merge_state=pull["mergeStateStatus"],
        needs_approval=pull["reviewDecision"] == "REVIEW_REQUIRED",
        has_merge_queue=pull["isMergeQueueEnabled"],
    )


def has_conflict(api: PullApi) -> bool:
    """Returns True if GitHub has found that the pull request conflicts with its base branch."""
    return bool(api.repo.queries.run_on_pull(api.number, "mergeable")["mergeable"] == "CONFLICTING")


def _describe_blocker(pull: Json) -> str:
    if pull["mergeStateStatus"] == "DIRTY":
        return CONFLICT
    if pull["reviewDecision"] == "CHANGES_REQUESTED":
        return CHANGES_REQUESTED
    if pull["isDraft"]:
        return "it is a draft"
    if pull["isMergeQueueEnabled"]:
        return "its base branch has a merge queue, so add it to the queue on GitHub"
    if pull["mergeStateStatus"] == "BEHIND":
        return 'the branch is behind its base, so press "Update branch" on GitHub'
    return ""


def _list_workflow_runs(api: PullApi) -> Iterator[_CheckRun]:
    """Yields the runs of whole workflows. Other apps' check suites are left out, because some stay queued for ever."""
    after = None
    while True:
        pull = api.repo.queries.run_on_pull(api.number, _SUITE_FIELDS, after=after, optional="checkSuites")
        suites = pull["commits"]["nodes"][0]["commit"]["checkSuites"]
        if not suites:  # A fine-grained token may not see them.
            return
        for suite in suites["nodes"]:
            if suite and (run := suite["workflowRun"]):
                result = _CheckResult.RUNNING
                if suite["status"] == "COMPLETED":
                    result = _parse_result(suite["conclusion"])
                yield _CheckRun(run["workflow"]["name"], event=run["event"], started=suite["createdAt"], result=result)
        if not suites["pageInfo"]["hasNextPage"]:
            return
        after = suites["pageInfo"]["endCursor"]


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
    workflow = ""
    if workflow_run := suite["workflowRun"]:
        workflow = workflow_run["workflow"]["name"]
        check = f"{workflow} / {check}"
        event = workflow_run["event"]
    started = node["startedAt"] or suite["createdAt"]
    result = _parse_result(node["conclusion"])
    return _CheckRun(
        check=check, event=event, started=started, result=result, job_id=node["databaseId"], workflow=workflow
    )


def _parse_result(state: str | None) -> _CheckResult:
    return _RESULT_BY_STATE.get(state, _CheckResult.FAILED)


def _combine_by_check(runs: Iterable[_CheckRun]) -> dict[str, _CheckResult]:
    runs_by_check: dict[str, list[_CheckRun]] = {}
    for run in sorted(runs, key=lambda run: run.started):
        runs_by_check.setdefault(run.check, []).append(run)
    return {check: _combine_runs(same_check) for check, same_check in runs_by_check.items()}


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
