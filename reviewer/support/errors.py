"""The ways in which a run can fail, each with advice for the user.

ReviewError                 any failure that is reported with a cause and advice (exit code 3)
  SetupError                every other request would fail in the same way, until the user changes something
    MissingKeyError, InvalidKeyError, NoQuotaError, BadModelError, NoAccessError, BadConfigError,
    NotLoggedInError, UsageLimitError
  RateLimitedError, UnavailableError, GitHubUnavailableError     these are retried
  TooLargeError, RefusedError, BadOutputError, OverBudgetError
  GitHubPermissionError, NoReviewError, InternalError
UsageError                  the command was called wrongly (exit code 2)
"""

import re
from typing import ClassVar, Literal

from reviewer.support.mask import mask

# The public names of the failures. They appear in outputs and markers, and docs/errors.md lists them.
ErrorClass = Literal[
    "missing_key", "invalid_key", "no_quota", "rate_limited", "bad_model", "no_access", "too_large", "refused",
    "bad_output", "unavailable", "over_budget", "bad_config", "github_permission", "github_unavailable",
    "not_logged_in", "usage_limit", "no_review", "internal",
]  # fmt: skip

GITHUB_TOKEN_NAME = re.compile(r"(.*_)?(GH|GITHUB|ACTIONS)_(.*_)?(TOKEN|PAT)")  # of an environment variable
_CREDENTIAL = re.compile(r"\b(?:sk-|org-|proj_|gh[pousr]_|github_pat_)[\w*.-]{4,}")


class UsageError(Exception):
    """The command was called wrongly."""


class ReviewError(Exception):
    """A failure that is reported to the user. `cause` is one or two sentences that are safe to show."""

    kind: ClassVar[ErrorClass]
    default_advice: ClassVar[str]
    is_temporary: ClassVar[bool] = False

    def __init__(self, cause: str, *, advice: str = "", retry_after: float | None = None, final: bool = False) -> None:
        """Pass `final` for a failure that must not be retried, although failures of its class usually are."""
        super().__init__(cause)
        self.cause = cause
        self.advice = advice or self.default_advice
        self.retry_after = retry_after
        self.is_retryable = self.is_temporary and not final
        # What a model's server said, if the error is its answer. Never show it: it may hold keys and account ids.
        self.server_message = ""

    def with_message(self, *, cause: str = "", advice: str = "") -> "ReviewError":
        """Returns an error of the same public class, with another cause or other advice."""
        return ERROR_CLASSES[self.kind](cause or self.cause, advice=advice or self.advice)


class SetupError(ReviewError):
    """A failure that every other request would share, until the user changes a key, a login or a setting."""


class MissingKeyError(SetupError):
    """No API key was given."""

    kind = "missing_key"
    default_advice = (
        "Set `OPENAI_API_KEY` to an OpenAI API key. For the action, add it as a repository secret "
        "(Settings > Secrets and variables > Actions) and pass it as the `openai_api_key` input."
    )


class InvalidKeyError(SetupError):
    """The provider rejected the API key."""

    kind = "invalid_key"
    default_advice = "Create a new API key and store it as `OPENAI_API_KEY`."


class NoQuotaError(SetupError):
    """The account has no credit left, or has reached its spend limit."""

    kind = "no_quota"
    default_advice = "Add credit or raise the spend limit in the provider's billing settings."


class BadModelError(SetupError):
    """The model does not exist, or the account may not use it."""

    kind = "bad_model"
    default_advice = "Set `model` (and `verify_model`) to a model that this account may use."


class NoAccessError(SetupError):
    """The provider denies access for a reason other than the key itself."""

    kind = "no_access"
    default_advice = (
        "Check the key's permissions, that the organisation is verified, and that the provider serves "
        "this country or region."
    )


class BadConfigError(SetupError):
    """An input, a flag or the policy file is not valid."""

    kind = "bad_config"
    default_advice = "Correct that setting."


class NotLoggedInError(SetupError):
    """The `codex` or `claude` program is missing or not logged in."""

    kind = "not_logged_in"
    default_advice = "Log in with `codex login` or `claude auth login`."


class UsageLimitError(SetupError):
    """The subscription has reached its usage limit."""

    kind = "usage_limit"
    default_advice = "Wait until the subscription's limit resets, or use another `--engine`."


class RateLimitedError(ReviewError):
    """The provider's rate limit was reached."""

    kind = "rate_limited"
    default_advice = "Wait a few minutes, or raise the account's rate limit."
    is_temporary = True


class UnavailableError(ReviewError):
    """The provider did not answer."""

    kind = "unavailable"
    default_advice = "Check the provider's status page, and `base_url` if you set it."
    is_temporary = True


class TooLargeError(ReviewError):
    """A file or a request is too large to review."""

    kind = "too_large"
    default_advice = "Add the listed files to `exclude`, split the change, or use a model with a larger context window."


class RefusedError(ReviewError):
    """The model or its provider refused to review the content."""

    kind = "refused"
    default_advice = "Review the listed files yourself and add them to `exclude`, or try another `model`."


class BadOutputError(ReviewError):
    """The model's answer cannot be used."""

    kind = "bad_output"
    default_advice = "Try again. If it keeps happening, use a `model` that supports structured output."


class OverBudgetError(ReviewError):
    """The run used up its tokens or its time."""

    kind = "over_budget"
    default_advice = "Raise `token_budget` or `timeout_minutes`, or `exclude` files that need no review."


class GitHubPermissionError(ReviewError):
    """GitHub refused the token."""

    kind = "github_permission"
    default_advice = (
        "In the job's `permissions`, give the token `contents: read`, `pull-requests: write` and `issues: write`."
    )


class GitHubUnavailableError(ReviewError):
    """GitHub did not answer, or answered with an error."""

    kind = "github_unavailable"
    default_advice = "Check GitHub's status page, and wait until GitHub is available again."
    is_temporary = True


class NoReviewError(ReviewError):
    """A command waited for a pull request's review, and none was posted."""

    kind = "no_review"
    default_advice = (
        "Look for the review's run in the Actions tab. For a fork, a draft or a `[skip ci]` push, "
        "comment `/codex-review` to start one."
    )


class InternalError(ReviewError):
    """An unexpected exception was raised."""

    kind = "internal"
    default_advice = "This is a bug in codex-pr-reviewer. Please report it with the log."


ERROR_CLASSES: dict[ErrorClass, type[ReviewError]] = {
    error_class.kind: error_class
    for error_class in (*SetupError.__subclasses__(), *ReviewError.__subclasses__())
    if error_class is not SetupError
}


def sanitize_message(message: str) -> str:
    """Returns another program's message as one short line, without keys or account ids."""
    return _CREDENTIAL.sub("***", " ".join(mask(message).split()))[:300]


def as_review_error(error: Exception) -> ReviewError:
    """Converts any exception to a `ReviewError`.

    An unexpected exception's message may hold a secret, so only its type and the place where it was raised are kept.
    """
    if isinstance(error, ReviewError):
        return error
    place = ""
    frame = error.__traceback__
    while frame:
        module = frame.tb_frame.f_globals.get("__name__", "")
        if module.startswith("reviewer."):
            place = f" in `{module}`, line {frame.tb_lineno}"
        frame = frame.tb_next
    return InternalError(f"Unexpected `{type(error).__name__}`{place}.")
