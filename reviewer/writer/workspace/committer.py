"""Re-exports the committer under its former name."""

from reviewer.writer.committer import CommitRequest, Committer

__all__ = ["CommitRequest", "Committer"]
