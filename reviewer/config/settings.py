"""Defines and validates everything that a user can set."""

import hashlib
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, ValidationError, field_validator
from pydantic_core import Url

from reviewer.config.exclusions import read_patterns
from reviewer.domain.finding import Severity
from reviewer.support.errors import BadConfigError, ReviewError
from reviewer.support.mask import register_secret

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EngineName = Literal["openai", "chat", "codex", "claude"]
DEFAULT_MODEL = "gpt-6.2-sol"
DEFAULT_LABEL = "reviewed_by_codex"

any_case = BeforeValidator(lambda choice: str(choice).strip().lower())


class Settings(BaseModel):
    """The settings of one run, from inputs, flags and the policy. It is immutable."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    openai_api_key: SecretStr = SecretStr("")
    github_token: SecretStr = SecretStr("")
    engine: Annotated[EngineName, any_case] = "openai"
    base_url: str = Field("", pattern=r"^(?i:https?)://[^\s/]+\S*$")
    model: str = Field("", pattern=r"^\w\S*$")  # Empty means the engine's own default.
    # None means "high", except that nothing is sent to a `chat` server, which may refuse the option.
    effort: Annotated[Effort, any_case] | None = None
    label: str = Field(DEFAULT_LABEL, max_length=50, pattern=r"^[^\r\n]+$")
    exclude: tuple[str, ...] = ()
    instructions: str = ""
    min_severity: Annotated[Severity, any_case] = "low"
    min_worth: int = Field(50, ge=0, le=100)
    fail_on: Annotated[Severity, any_case] | None = None
    auto_review: bool = True
    review_drafts: bool = True
    skip_authors: tuple[str, ...] = ()
    skip_labels: tuple[str, ...] = ()
    pr_number: int | None = Field(None, gt=0, lt=2**31)
    max_comments: int = Field(25, ge=0)
    token_budget: int = Field(2_000_000, gt=0)
    timeout_minutes: float = Field(20, gt=0, le=24 * 60)
    verify: bool = True
    verify_engine: Annotated[EngineName, any_case] | None = None
    verify_model: str = Field("", pattern=r"^\w\S*$")
    verify_base_url: str = Field("", pattern=r"^(?i:https?)://[^\s/]+\S*$")
    verify_api_key: SecretStr = SecretStr("")
    fail_on_error: bool = True
    json_path: str = ""
    sarif_path: str = ""
    verbose: bool = False

    @field_validator("exclude", mode="before")
    @classmethod
    def _parse_patterns(cls, given: object) -> tuple[str, ...]:
        return read_patterns(given)

    @field_validator("skip_authors", "skip_labels", mode="before")
    @classmethod
    def _parse_names(cls, given: object) -> tuple[str, ...]:
        names = re.split(r"[,\n]", given) if isinstance(given, str) else given
        if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
            raise ValueError('it must be a list of names, such as ["one", "another"]')
        return tuple(" ".join(name.split()) for name in names if name.strip())  # Pasted text has no-break spaces.

    @field_validator("base_url", "verify_base_url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        Url(url)
        return url

    @field_validator("instructions")
    @classmethod
    def _normalize_line_ends(cls, text: str) -> str:
        return text.replace("\r\n", "\n")

    @field_validator("pr_number", mode="before")
    @classmethod
    def _strip_number_sign(cls, text: str) -> str:
        return text.removeprefix("#")

    @field_validator("openai_api_key", "github_token", "verify_api_key")
    @classmethod
    def _check_secret(cls, secret: SecretStr) -> SecretStr:
        if not re.fullmatch(r"[!-~]+", secret.get_secret_value()):
            raise ValueError("it holds a space, a line break or a character outside ASCII")
        register_secret(secret.get_secret_value())
        return secret


def settings_digest(settings: Settings) -> str:
    """Returns a short hash of the settings that decide what a review finds.

    Pull requests store the hash, so the text that is hashed must never change.
    """
    default_model = "claude" if settings.engine == "claude" else DEFAULT_MODEL
    model = settings.model or default_model
    effort = settings.effort or "high"
    text = repr((model, effort, tuple(settings.exclude), settings.instructions, settings.min_severity))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def read_settings(given: Mapping[str, str | None]) -> tuple[Settings, ReviewError | None]:
    """Parses settings that were given as text, in which an empty value means unset. See `validate_settings`."""
    return validate_settings({name: text.strip() for name, text in given.items() if text and text.strip()})


def validate_settings(values: Mapping[str, Any]) -> tuple[Settings, ReviewError | None]:
    """Returns the settings, and an error if any value is invalid.

    Invalid values fall back to their defaults, so that the error can still be reported on the pull request.
    """
    try:
        return Settings(**values), None
    except ValidationError as invalid:
        reasons = {str(error["loc"][0]): _explain(error["type"], error["msg"]) for error in invalid.errors()}
    cause = " ".join(f"`{name}` is not valid: {reason}." for name, reason in reasons.items())
    usable = Settings(**{name: value for name, value in values.items() if name not in reasons})
    return usable, BadConfigError(cause)


def _explain(kind: str, message: str) -> str:
    if kind == "string_pattern_mismatch":
        return "it must be an http(s) URL" if "https" in message else "it holds a space or a stray character"
    return re.sub("^(Input|String)", "it", message.removeprefix("Value error, "))
