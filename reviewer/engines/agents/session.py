"""Stores which conversation of `codex` or `claude` a `--session` name refers to."""

from pathlib import Path
from typing import Literal
from uuid import UUID

from pydantic import BaseModel

from reviewer.domain.usage import Usage
from reviewer.support.errors import BadConfigError
from reviewer.support.storage import write_atomically


class SavedSession(BaseModel):
    """The content of a session file. This is stored user data: later releases must read every earlier version."""

    version: Literal[1]
    engine: str
    id: UUID
    used: Usage = Usage()  # the total so far, because both programs report a running total when they resume


class SessionFile:
    """The file that lets a later run resume a conversation. The program itself stores the messages."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.saved: SavedSession | None = None
        try:
            self.saved = SavedSession.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            pass
        except (OSError, ValueError):
            raise self.make_error("cannot be read, or is from a newer release") from None

    def save(self, engine: str, conversation_id: str, used: Usage) -> None:
        """Writes the conversation's id and its total usage."""
        self.saved = SavedSession(version=1, engine=engine, id=UUID(conversation_id), used=used)
        try:
            write_atomically(self.path, f"{self.saved.model_dump_json()}\n".encode())
        except OSError:
            raise self.make_error("cannot be written") from None

    def make_error(self, problem: str) -> BadConfigError:
        """Returns the error for a session that cannot be used. `problem` completes "The session ..."."""
        advice = "Use another `--session` name, or delete that file to start a new conversation."
        return BadConfigError(f"The session `{self.path}` {problem}.", advice=advice)
