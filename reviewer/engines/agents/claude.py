"""The `claude` engine, which runs Claude Code with its own login."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

from reviewer.domain.usage import Usage
from reviewer.engines.agents.base import Agent, AgentOutput, Invocation, parse_json_object
from reviewer.support.errors import (
    BadModelError,
    BadOutputError,
    NoAccessError,
    NoQuotaError,
    NotLoggedInError,
    RateLimitedError,
    RefusedError,
    ReviewError,
    TooLargeError,
    UsageLimitError,
)
from reviewer.support.retry import ATTEMPTS

# These turn off hooks, plugins, skills, and instruction and settings files. They also keep the file tools inside
# the folder and out of `.git`.
_ISOLATION_FLAGS = ("--safe-mode", "--restricted")
_REVIEWER_FLAGS = ("--tools=Read,Grep,Glob", "--permission-mode=dontAsk")
_WRITER_FLAGS = ("--tools=Read,Grep,Glob,Edit,Write", "--permission-mode=acceptEdits")


class ClaudeAgent(Agent):
    """Runs `claude --print` with file tools only, and reads its JSON result."""

    name = "claude"
    default_model = "opus"
    subscription = "your Claude subscription"
    npm_package = "@anthropic-ai/claude-code"
    login_command = "claude auth login"
    environment: ClassVar[Mapping[str, str]] = {
        "CLAUDE_CODE_MAX_RETRIES": str(ATTEMPTS - 1),  # by default it retries even a 401 for minutes
        "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or an `@path` in a diff or an issue would attach that file
    }
    error_patterns: ClassVar[Mapping[type[ReviewError], str]] = {
        BadOutputError: r"structured_output_retry",
        NotLoggedInError: r"authentication_error|not logged in|run /login|failed to authenticate",
        UsageLimitError: r"usage_limit_reached|hit your .*limit",
        NoQuotaError: r"credit balance|billing_error",
        RateLimitedError: r"rate_limit_error",
        TooLargeError: r"prompt.is.too.long|prompt_too_long|request_too_large",
        BadModelError: r"not_found_error|issue with the selected model",
        RefusedError: r"\brefusal\b",
        NoAccessError: r"permission_error",
    }
    missing_conversation_message = "No conversation found"

    def _find_payer(self) -> str | None:
        status = parse_json_object(self._run([*_ISOLATION_FLAGS, "auth", "status"]).stdout) or {}
        if not status.get("loggedIn"):
            return None
        if status.get("apiProvider") != "firstParty":
            return "the key of the cloud provider that `claude` is set to"
        if status.get("authMethod") in ("claude.ai", "oauth_token"):
            return self.subscription
        return "the API key that `claude` is logged in with"

    def _build_arguments(self, invocation: Invocation) -> list[str]:
        schema = json.loads(invocation.schema_file.read_bytes())
        schema.pop("$schema", None)
        arguments = [
            "--print", "--output-format=json", f"--json-schema={json.dumps(schema)}",
            *_ISOLATION_FLAGS, "--strict-mcp-config", "--disable-slash-commands", "--permission-prompts=none",
            f"--model={self.model}", f"--effort={self.effort}",
            f"--append-system-prompt-file={invocation.instructions_file}",
            "--system-prompt-snapshot=off",  # or a resumed conversation would keep its first instructions
        ]  # fmt: skip
        if invocation.may_edit:
            arguments += _WRITER_FLAGS
        else:
            arguments += _REVIEWER_FLAGS
        if not invocation.session:
            arguments.append("--no-session-persistence")
        if invocation.resume_id:
            arguments.append(f"--resume={invocation.resume_id}")
        return arguments

    def _parse_events(self, events: list[dict[str, Any]]) -> AgentOutput:
        for event in events:
            if event.get("type") == "result":
                return AgentOutput(
                    answer=_read_answer(event),
                    error_message=_read_error(event),
                    usage=_read_usage(event),
                    conversation_id=event.get("session_id", ""),
                )
        return AgentOutput()


def _read_answer(result: dict[str, Any]) -> str:
    if result.get("structured_output") is None:
        return ""
    return json.dumps(result["structured_output"])


def _read_error(result: dict[str, Any]) -> str:
    if not result.get("is_error"):
        return ""
    codes = [result.get("api_error_type") or result.get("terminal_reason"), result.get("api_error")]
    if result.get("stop_reason") == "refusal":
        codes.append("refusal")
    message = result.get("result") or " ".join(result.get("errors", []))
    return f"{message} ({', '.join(code for code in codes if code)})"


def _read_usage(result: dict[str, Any]) -> Usage:
    usage = Usage(cost_usd=result.get("total_cost_usd"))
    for counts in result.get("modelUsage", {}).values():
        cached = counts["cacheReadInputTokens"]
        uncached = counts["inputTokens"] + counts["cacheCreationInputTokens"]
        usage += Usage(input_tokens=uncached + cached, cached_tokens=cached, output_tokens=counts["outputTokens"])
    return usage
