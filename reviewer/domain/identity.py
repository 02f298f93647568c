"""Computes a finding's id, and the digests that show whether a change's description or rules have changed.

Pull requests store these hashes, so the text that is hashed must never change. The tests hold samples of each.
"""

import hashlib
import itertools
from collections.abc import Collection

from reviewer.domain.change import Change
from reviewer.domain.finding import Anchor

_HASHED_SIDE = {"old": "LEFT", "new": "RIGHT"}


def finding_id(origin: Anchor, title: str, taken: Collection[str]) -> str:
    """Returns an id for a new finding that is not among `taken`.

    The id is a hash of the quoted code, so it stays the same if the finding is reworded. Without a quote, it is a
    hash of the title.
    """
    if origin.quote:
        identity = repr((origin.path, _HASHED_SIDE[origin.side], tuple(origin.quote), origin.copy))
    else:
        identity = repr((origin.path, normalize_title(title)))
    candidates = (f"F-{_digest(f'{identity}{number}')[:8]}" for number in itertools.count())
    return next(candidate for candidate in candidates if candidate not in taken)


def normalize_title(title: str) -> str:
    """Normalizes a title for comparison, so that letter case, spacing and a final full stop do not matter."""
    return " ".join(title.casefold().split()).rstrip(".")


def description_digest(change: Change) -> str:
    """Returns a hash of the change's title, description and linked issues. Spacing does not matter."""
    texts = [change.title, change.description]
    for issue in change.issues:
        texts += [issue.title, issue.body]
    return _digest(" ".join("\0".join(texts).split()))


def requirements_digest(change: Change) -> str:
    """Returns a hash of all that the code is reviewed against: the description, the linked issues and the rules."""
    return _digest("\0".join([description_digest(change), *change.rules.values()]))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
