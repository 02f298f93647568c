"""Works out why a head has no result on its pull request: there is nothing to review, or no review will come."""

import contextlib
import functools
from dataclasses import replace

from reviewer.changes.pull_request import load_changed_files
from reviewer.config.policy import apply_policy
from reviewer.config.settings import Settings
from reviewer.domain.coverage import Coverage
from reviewer.domain.result import Pending, changes_only_lock_files
from reviewer.files.classify import is_bulky_name
from reviewer.github.models import PullRequest
from reviewer.github.pulls import PullApi
from reviewer.pull.publish.status import IN_PROGRESS, find_skip_reason, status_name
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.trigger import SkipReason, reason_to_wait_for_request
from reviewer.support.errors import ReviewError

_DEFAULTS = Settings.model_construct()


def explain_missing_review(api: PullApi, state: PullState) -> PullState:
    """Returns the state with `is_lock_only` or `skip_reason` set, if one of them applies. No comment shows either."""
    if not isinstance(state.result, Pending):
        return state
    with contextlib.suppress(ReviewError):
        # Without its comments the pull request is the same at each poll, so the answer is cached.
        if _is_lock_only(api, PullRequest(state.pull.position)):
            return replace(state, is_lock_only=True)
    if state.is_review_requested:
        return state
    return replace(state, skip_reason=_find_reason(api, state) or "")


@functools.cache
def _is_lock_only(api: PullApi, pull: PullRequest) -> bool:
    """Names rule out most changes. For the others the files are classified as in a review, so that both agree."""
    merge_base = api.read_bases(pull).merge_base
    if not merge_base:
        return False
    files = api.repo.list_files_between(merge_base, pull.head)
    if not all(is_bulky_name(file.path) for file in files):
        return False
    change = load_changed_files(api, pull, _DEFAULTS)
    return not change.files and changes_only_lock_files(Coverage(left_out=change.left_out, unread=change.unread))


def _find_reason(api: PullApi, state: PullState) -> SkipReason | None:
    """Only the status shows what follows from the workflow's inputs. Without a status, the policy has to tell."""
    with contextlib.suppress(ReviewError):
        if statuses := api.read_statuses(state.pull.head, status_name(state.job.label)):
            if statuses[0].description == IN_PROGRESS.description:
                return None
            reason = find_skip_reason(statuses[0].description)
            has_left_draft = reason is SkipReason.DRAFT and not state.pull.is_draft  # that starts a run
            if reason and not has_left_draft:
                return reason
    settings = _DEFAULTS
    with contextlib.suppress(ReviewError):
        settings = apply_policy(settings, api.repo.read_policy())
    return reason_to_wait_for_request(state, settings)
