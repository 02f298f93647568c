"""The team's policy: the settings that hold for everyone, in the action and in a terminal."""

import difflib
import re
import tomllib

from reviewer.core.errors import BadConfigError, ReviewError, quotable
from reviewer.core.exclusions import together
from reviewer.core.settings import EngineName, Settings, checked_settings
from reviewer.core.text import decode_file

POLICY_FILE = ".github/codex-review.toml"
# Nothing that runs a command, or says where code or a key goes, may be added here.
POLICY_KEYS = (
    "model", "effort", "verify", "verify_model", "exclude", "instructions", "min_severity", "min_worth", "fail_on",
    "max_comments", "review_drafts", "token_budget",
)  # fmt: skip
MAX_POLICY_BYTES = 200_000

_NUMBERS = ("min_worth", "max_comments", "token_budget")
# Text that is copied from a web page has no-break spaces in its indents and around `=`, where TOML refuses them.
_PASTED_SPACES = re.compile(r"^[ \t\xa0]*(?:\w+[ \t\xa0]*=[ \t\xa0]*)?", re.MULTILINE)
# A server may offer any model. An installed program has only its maker's.
_MODELS_OF_PROGRAMS = {
    "codex": re.compile(r"gpt-|o\d|codex", re.IGNORECASE),
    "claude": re.compile(r"claude-|opus|sonnet|haiku", re.IGNORECASE),
}


def with_policy(given: Settings, content: bytes | None) -> Settings:
    """`content` is the file at the default branch's tip, if it has one. An input or flag wins; exclusions add up.

    The policy's values never count as given, so the result can take a policy again, for another engine too.
    """
    if content is None:
        return given
    policy = _read(content)
    offered = {name: getattr(policy, name) for name in POLICY_KEYS}
    offered["model"] = _usable_model(policy.model, given.engine)
    offered["verify_model"] = _usable_model(policy.verify_model, given.verify_engine or given.engine)
    uses_a_program = given.engine in _MODELS_OF_PROGRAMS or given.verify_engine in _MODELS_OF_PROGRAMS
    if uses_a_program and policy.effort in ("none", "minimal"):
        offered["effort"] = "low"  # the least that they take
    values = dict(given)
    for name in offered.keys() - given.model_fields_set:
        values[name] = offered[name]
    values["exclude"] = together(given.exclude, policy.exclude)
    return Settings.model_construct(set(given.model_fields_set), **values)


def _usable_model(model: str, engine: EngineName) -> str:
    """Returns "", which stands for the engine's own default, if the engine cannot run this model."""
    if engine in _MODELS_OF_PROGRAMS and not _MODELS_OF_PROGRAMS[engine].match(model):
        return ""
    return model


def _read(content: bytes) -> Settings:
    if len(content) > MAX_POLICY_BYTES:
        raise _wrong(f"It is larger than {MAX_POLICY_BYTES // 1000} KB.")
    values = {}
    for key, value in _table(decode_file(content)).items():
        _check_key(key)
        _check_value(key, value)
        if isinstance(value, str):
            value = value.strip()
        if value != "":  # as with an input, empty means unset
            values[key] = value
    policy, error_in_values = checked_settings(values)
    if error_in_values:
        raise _wrong(error_in_values.cause)
    return policy


def _table(text: str) -> dict[str, object]:
    text = re.sub(r"\r\n?", "\n", text)
    text = _PASTED_SPACES.sub(lambda found: found[0].replace("\xa0", " "), text)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        what = f"It is not valid TOML: {quotable(str(error))}."
    if at := re.search(r"at line (\d+)", what):
        line = text.split("\n")[int(at[1]) - 1]
        what += f" That line is {_shown(line)}."
    raise _wrong(what)


def _shown(text: str) -> str:
    return "`" + quotable(text).replace("`", "'") + "`"


def _check_key(key: str) -> None:
    if key in POLICY_KEYS:
        return
    if key.replace("-", "_") in Settings.model_fields.keys() - POLICY_KEYS:
        raise _wrong(f"{_shown(key)} may not be set there. Give it as an input or a flag.")
    (nearest,) = difflib.get_close_matches(key[:100].casefold(), POLICY_KEYS, n=1, cutoff=0)
    raise _wrong(f"{_shown(key)} is not a known key. The nearest is `{nearest}`.")


def _check_value(key: str, value: object) -> None:
    """Refuses what `Settings` would take, but with another meaning than its author had in mind."""
    if key in _NUMBERS and isinstance(value, bool):
        raise _wrong(f"`{key}` is not valid: it must be a whole number.")
    if "\ufffd" in str(value):
        raise _wrong(f"`{key}` holds a character that is not UTF-8. Save the file as UTF-8.")
    if key == "exclude" and _has_escaped_letter(value):
        raise _wrong("`exclude` is not valid: TOML reads a backslash as an escape. Write `/` between folders.")


def _has_escaped_letter(patterns: object) -> bool:
    """TOML reads "src\\test" as "src", a tab and "est", which would exclude nothing."""
    if isinstance(patterns, list):
        return any(re.search(r"[\b\t\n\f\r]", str(pattern).strip()) for pattern in patterns)
    return bool(re.search(r"[^\s,][\b\t\f]\S", str(patterns)))


def _wrong(what: str) -> ReviewError:
    return BadConfigError(f"`{POLICY_FILE}`: {what}", advice="Correct that file on the default branch.")
