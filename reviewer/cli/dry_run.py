"""Implements `--dry-run`, which prints what would be sent to the model and what that input costs."""

from argparse import Namespace
from collections.abc import Sequence
from typing import NamedTuple

from reviewer.changes.local.untracked import describe_masked_secrets
from reviewer.cli.session import CommandSession
from reviewer.config.settings import DEFAULT_MODEL, Settings, settings_digest
from reviewer.domain.change import Change
from reviewer.domain.history import History, ReviewMode
from reviewer.engines.choose import AGENT_ENGINES
from reviewer.engines.http.capabilities import is_openai_model
from reviewer.engines.prices import calculate_cost
from reviewer.engines.protocol import BYTES_PER_TOKEN, Request
from reviewer.engines.urls import OPENAI_URL
from reviewer.git.tree import Tree
from reviewer.report import json_output
from reviewer.review.preparation import first_requests
from reviewer.support.errors import UsageError
from reviewer.support.text import count


class CostEstimate(NamedTuple):
    """Holds the estimated size and cost of the input. The field names appear in the JSON output."""

    input_tokens: int
    cost_usd: float | None  # None if the price is unknown or a subscription pays


def check_flags(args: Namespace) -> None:
    """Raises `UsageError` if `--dry-run` is combined with a format that it cannot print."""
    if args.dry_run and args.format not in ("text", "json"):
        raise UsageError(
            f"--dry-run produces no findings, so it cannot print {args.format}. Use --format text or json."
        )


def print_requests(
    session: CommandSession, change: Change, tree: Tree | None, *, history: History, mode: ReviewMode
) -> int:
    """Prints the first request for each chunk of the change, and returns the exit code."""
    requests = first_requests(change, tree, session.settings, history, mode)
    estimate = _estimate_cost(requests, session.settings)
    notes = [*change.notes, *describe_masked_secrets()]
    if session.args.format == "json":
        session.screen.write(_to_json(change, requests, estimate, notes))
        return 0
    blocks = []
    if requests:
        blocks.append(f"===== instructions, sent with every request =====\n{requests[0].instructions}")
    for number, request in enumerate(requests, 1):
        blocks.append(f"===== request {number} of {len(requests)} =====\n{request.input}")
    for file in change.hidden_files:
        blocks.append(f"Not sent: {file.path} ({file.reason})")
    blocks += notes
    is_remembered = history.checkpoint and history.checkpoint.settings == settings_digest(session.settings)
    if is_remembered and mode is ReviewMode.PUSH:
        blocks.append("What is unchanged since the last run is not sent again. Add --full to include it.")
    size = f"{count(len(requests), 'request')}, about {estimate.input_tokens:,} input tokens"
    cost = _format_cost(estimate.cost_usd, session.settings)
    blocks.append(f"===== dry run =====\n{size}, {cost}. Output, tool calls and verification are not included.")
    session.screen.write("\n\n".join(blocks) + "\n")
    return 0


def _estimate_cost(requests: Sequence[Request], settings: Settings) -> CostEstimate:
    provider_url = OPENAI_URL
    if settings.engine == "chat" and settings.base_url:
        provider_url = settings.base_url
    model = settings.model or DEFAULT_MODEL
    tokens = 0
    prices = []
    for request in requests:
        size = int(len((request.instructions + request.input).encode()) / BYTES_PER_TOKEN)
        tokens += size
        written = size if is_openai_model(model) else 0  # OpenAI writes new input to its cache without being asked.
        prices.append(calculate_cost(model, provider_url, size, written=written))
    if None in prices or settings.engine in AGENT_ENGINES:
        return CostEstimate(tokens, None)
    return CostEstimate(tokens, sum(cost for cost in prices if cost))


def _format_cost(cost: float | None, settings: Settings) -> str:
    if settings.engine in AGENT_ENGINES:
        return "on a subscription"
    if cost is None:
        return "cost unknown"
    return f"${cost:.4f}"


def _to_json(change: Change, requests: Sequence[Request], estimate: CostEstimate, notes: Sequence[str]) -> str:
    return json_output.dump(
        {
            "version": 1,
            "status": "skipped",
            "error": None,
            "head": change.commit or None,
            "summary": "",
            "findings": [],
            "not_read": json_output.not_read_data(change.left_out, change.unread),
            "notes": list(notes),
            "usage": {"input_tokens": 0, "output_tokens": 0, "cost_usd": 0},
            "estimate": estimate._asdict(),
            "requests": [{"instructions": request.instructions, "input": request.input} for request in requests],
        }
    )
