"""Loopback stand-ins for GitHub and OpenAI, and a runner that starts the product against them."""

from .github import ACTION_TOKEN, AUTHOR, AUTHOR_TOKEN, BOT, NAME, NUMBER
from .model import KEY, error, message
from .server import Reply
from .world import BUG, DEPLOY, LABEL, World, module, visible

__all__ = [
    "ACTION_TOKEN", "AUTHOR", "AUTHOR_TOKEN", "BOT", "BUG", "DEPLOY", "KEY", "LABEL", "NAME", "NUMBER",
    "Reply", "World", "error", "message", "module", "visible",
]  # fmt: skip
