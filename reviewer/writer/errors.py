"""Defines how the writer's commands stop when they need the user, and a helper for those messages."""

from collections.abc import Iterable


class UserActionNeeded(Exception):
    """Raised when nothing has failed, but the user must act before the command can continue. The exit code is 1."""

    def __init__(self, message: str, *, can_resume: bool = True) -> None:
        """`can_resume` is False if running the same command again cannot help, whatever the user does first."""
        super().__init__(message)
        self.can_resume = can_resume


def format_names(names: Iterable[str]) -> str:
    """Joins the first few names for use in a sentence. A byte that is not UTF-8 is shown as a question mark."""
    ordered = sorted(name.encode(errors="replace").decode() for name in names)
    if len(ordered) > 8:
        return f"{', '.join(ordered[:7])} and {len(ordered) - 7:,} more"
    return ", ".join(ordered)
