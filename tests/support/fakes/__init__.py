"""Fake GitHub and OpenAI servers on the loopback address, and a runner that starts the product against them."""

from .github import ACTION_TOKEN, AUTHOR, AUTHOR_TOKEN, BOT, NAME, NUMBER
from .github_server import is_write
from .model import KEY, answer, error, message
from .server import Reply
from .world import BUG, DEPLOY, LABEL, World, module, visible_text

__all__ = [
    "ACTION_TOKEN", "AUTHOR", "AUTHOR_TOKEN", "BOT", "BUG", "DEPLOY", "KEY", "LABEL", "NAME", "NUMBER",
    "Reply", "World", "answer", "error", "is_write", "message", "module", "visible_text",
]  # fmt: skip
