"""Reads the policy file, which holds the team's settings for both the action and the command line."""

import difflib
import re
import tomllib

from reviewer.config.exclusions import combine_patterns
from reviewer.config.settings import EngineName, Settings, validate_settings
from reviewer.support.errors import BadConfigError, ReviewError, sanitize_message
from reviewer.support.text import decode_file

POLICY_FILE = ".github/codex-review.toml"
# Nothing that runs a command, or says where code or a key goes, may be added here.
POLICY_KEYS = (
    "model", "effort", "verify", "verify_model", "exclude", "instructions", "min_severity", "min_worth", "fail_on",
    "max_comments", "review_drafts", "token_budget", "auto_review", "skip_authors", "skip_labels",
)  # fmt: skip
MAX_POLICY_BYTES = 200_000

_REPAIR_ADVICE = (
    "Correct that file on the default branch, where every review reads it. The review of the pull request that "
    "corrects it fails too, so if the `codex-review` status is required, a maintainer must comment "
    "`/codex-review waive REASON` there to merge it."
)
_NUMBERS = ("min_worth", "max_comments", "token_budget")
# Text that is copied from a web page has no-break spaces in its indents and around `=`, where TOML refuses them.
_PASTED_SPACES = re.compile(r"^[ \t\xa0]*(?:\w+[ \t\xa0]*=[ \t\xa0]*)?", re.MULTILINE)
# A server may offer any model. An installed agent runs only its maker's models.
_AGENT_MODELS = {
    "codex": re.compile(r"gpt-|o\d|codex", re.IGNORECASE),
    "claude": re.compile(r"claude-|opus|sonnet|haiku", re.IGNORECASE),
}


def apply_policy(given: Settings, content: bytes | None) -> Settings:
    """Returns the settings with the policy applied. An input or flag wins over the policy, and exclusions add up.

    `content` is the policy file at the tip of the default branch, or None if there is none. The policy's values are not
    marked as set by the user, so a policy can be applied to the result again, also for another engine.
    """
    if content is None:
        return given
    policy = parse_policy(content)
    from_policy = {name: getattr(policy, name) for name in POLICY_KEYS}
    from_policy["model"] = _usable_model(policy.model, given.engine)
    from_policy["verify_model"] = _usable_model(policy.verify_model, given.verify_engine or given.engine)
    uses_an_agent = given.engine in _AGENT_MODELS or given.verify_engine in _AGENT_MODELS
    if uses_an_agent and policy.effort in ("none", "minimal"):
        from_policy["effort"] = "low"  # Codex and Claude Code accept nothing lower.
    values = dict(given)
    for name in from_policy.keys() - given.model_fields_set:
        values[name] = from_policy[name]
    values["exclude"] = combine_patterns(given.exclude, policy.exclude)
    return Settings.model_construct(set(given.model_fields_set), **values)


def check_changed_policy(content: bytes) -> str:
    """Returns a warning if the policy file that a change proposes is invalid, or else ""."""
    try:
        parse_policy(content)
    except BadConfigError as error:
        return f"This change makes the policy file invalid, so every review will fail once it is merged. {error.cause}"
    return ""


def _usable_model(model: str, engine: EngineName) -> str:
    """Returns "", which stands for the engine's own default, if the engine cannot run this model."""
    if engine in _AGENT_MODELS and not _AGENT_MODELS[engine].match(model):
        return ""
    return model


def parse_policy(content: bytes) -> Settings:
    """Returns the settings in a policy file. Raises a `BadConfigError` that says what is wrong with it."""
    if len(content) > MAX_POLICY_BYTES:
        raise _policy_error(f"It is larger than {MAX_POLICY_BYTES // 1000} KB.")
    values = {}
    for key, value in _parse_toml(decode_file(content)).items():
        _check_key(key)
        _check_value(key, value)
        if isinstance(value, str):
            value = value.strip()
        if value != "":  # As with an input, an empty value means unset.
            values[key] = value
    policy, error_in_values = validate_settings(values)
    if error_in_values:
        raise _policy_error(error_in_values.cause)
    return policy


def _parse_toml(text: str) -> dict[str, object]:
    text = re.sub(r"\r\n?", "\n", text)
    text = _PASTED_SPACES.sub(lambda found: found[0].replace("\xa0", " "), text)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        message = f"It is not valid TOML: {sanitize_message(str(error))}."
    if location := re.search(r"at line (\d+)", message):
        line = text.split("\n")[int(location[1]) - 1]
        message += f" That line is {_quote(line)}."
    raise _policy_error(message)


def _quote(text: str) -> str:
    return "`" + sanitize_message(text).replace("`", "'") + "`"


def _check_key(key: str) -> None:
    if key in POLICY_KEYS:
        return
    if key.replace("-", "_") in Settings.model_fields.keys() - POLICY_KEYS:
        raise _policy_error(f"{_quote(key)} may not be set there. Give it as an input or a flag.")
    (nearest,) = difflib.get_close_matches(key[:100].casefold(), POLICY_KEYS, n=1, cutoff=0)
    raise _policy_error(f"{_quote(key)} is not a known key. The nearest is `{nearest}`.")


def _check_value(key: str, value: object) -> None:
    """Refuses values that `Settings` would accept with a meaning that their author did not intend."""
    if key in _NUMBERS and isinstance(value, bool):
        raise _policy_error(f"`{key}` is not valid: it must be a whole number.")
    if "\ufffd" in str(value):
        raise _policy_error(f"`{key}` contains a character that is not UTF-8. Save the file as UTF-8.")
    if key == "exclude" and _has_escaped_letter(value):
        raise _policy_error("`exclude` is not valid: TOML reads a backslash as an escape. Write `/` between folders.")


def _has_escaped_letter(patterns: object) -> bool:
    """Detects a backslash that TOML read as an escape, which makes a Windows path match nothing."""
    if isinstance(patterns, list):
        return any(re.search(r"[\b\t\n\f\r]", str(pattern).strip()) for pattern in patterns)
    return bool(re.search(r"[^\s,][\b\t\f]\S", str(patterns)))


def _policy_error(message: str) -> ReviewError:
    return BadConfigError(f"`{POLICY_FILE}`: {message}", advice=_REPAIR_ADVICE)
