"""`--dry-run`: what would be sent, and what that input costs."""

from argparse import Namespace
from collections.abc import Sequence
from typing import NamedTuple

from reviewer.cli.session import Session
from reviewer.core.change import Change
from reviewer.core.errors import UsageError
from reviewer.core.history import History, Occasion
from reviewer.core.phrasing import count
from reviewer.core.settings import DEFAULT_MODEL, Settings, settings_digest
from reviewer.engines.choose import PROGRAMS
from reviewer.engines.protocol import BYTES_PER_TOKEN, Request
from reviewer.git.tree import Tree
from reviewer.report import data
from reviewer.review.preparation import first_requests


class Estimate(NamedTuple):
    input_tokens: int
    cost_usd: float | None  # None for an unknown price, and on a subscription


def check_flags(args: Namespace) -> None:
    if args.dry_run and args.format not in ("text", "json"):
        raise UsageError(f"--dry-run has no findings to print as {args.format}. Use --format text or json.")


def show(session: Session, change: Change, tree: Tree | None, history: History, occasion: Occasion) -> int:
    requests = first_requests(change, tree, session.settings, history, occasion)
    estimate = _estimate(requests, session.settings)
    if session.args.format == "json":
        session.screen.write(_as_json(change, requests, estimate))
        return 0
    blocks = []
    if requests:
        blocks.append(f"===== instructions, with every part =====\n{requests[0].instructions}")
    for number, request in enumerate(requests, 1):
        blocks.append(f"===== part {number} of {len(requests)} =====\n{request.input}")
    for file in change.not_read:
        blocks.append(f"Not sent: {file.path} ({file.reason})")
    is_remembered = history.checkpoint and history.checkpoint.settings == settings_digest(session.settings)
    if is_remembered and occasion is Occasion.PUSH:
        blocks.append("What the last run read is not sent again. --full shows everything.")
    size = f"{count(len(requests), 'request')}, about {estimate.input_tokens:,} input tokens"
    cost = _in_words(estimate.cost_usd, session.settings)
    blocks.append(f"===== dry run =====\n{size}, {cost}. Answers, look-ups and verification come on top.")
    session.screen.write("\n\n".join(blocks) + "\n")
    return 0


def _estimate(requests: Sequence[Request], settings: Settings) -> Estimate:
    from reviewer.engines.prices import OPENAI_URL, price

    seller = OPENAI_URL
    if settings.engine == "chat":
        seller = settings.base_url
    tokens, prices = 0, []
    for request in requests:
        size = int(len((request.instructions + request.input).encode()) / BYTES_PER_TOKEN)
        tokens += size
        prices.append(price(settings.model or DEFAULT_MODEL, seller, size))
    if None in prices or settings.engine in PROGRAMS:
        return Estimate(tokens, None)
    return Estimate(tokens, sum(filter(None, prices)))


def _in_words(cost: float | None, settings: Settings) -> str:
    if settings.engine in PROGRAMS:
        return "on a subscription"
    if cost is None:
        return "cost unknown"
    return f"${cost:.4f}"


def _as_json(change: Change, requests: Sequence[Request], estimate: Estimate) -> str:
    return data.dump({
        "version": 1, "status": "skipped", "error": None, "head": change.commit or None, "summary": "",
        "findings": [],
        "not_read": data.not_read_data(change.left_out, change.unread),
        "usage": {"input_tokens": 0, "output_tokens": 0, "cost_usd": 0},
        "estimate": estimate._asdict(),
        "requests": [{"instructions": request.instructions, "input": request.input} for request in requests],
    })  # fmt: skip
