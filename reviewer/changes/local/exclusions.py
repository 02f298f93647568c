"""Adds the exclusions in the working tree's policy file to those of the flags and the default branch."""

from pathlib import Path

from reviewer.config.exclusions import Exclusions, combine_patterns
from reviewer.config.policy import MAX_POLICY_BYTES, POLICY_FILE, parse_policy
from reviewer.domain.change import Change
from reviewer.support.errors import BadConfigError
from reviewer.support.text import clip


class LocalExclusions:
    """The exclusions of a command that runs in a checkout.

    An exclusion holds as soon as it is written. But the writer can edit the working tree too, so an exclusion that is
    only there cannot make a review pass, and one that is removed holds until the command ends.
    """

    def __init__(self, root: Path, trusted: tuple[str, ...]) -> None:
        """Takes the root of the working tree, and the patterns from the flags and the default branch's policy."""
        self._file = root / POLICY_FILE
        self._trusted = trusted
        self.patterns = trusted

    def read(self) -> Exclusions:
        """Reads the working tree's policy file again, and returns all exclusions so far.

        Raises a `BadConfigError` if the file is invalid.
        """
        if self._file.is_file():
            with self._file.open("rb") as file:
                content = file.read(MAX_POLICY_BYTES + 1)
            try:
                policy = parse_policy(content)
            except BadConfigError as error:
                advice = (
                    "Correct that file in your working tree. Nothing is sent until then, because its exclusions are "
                    "unknown. If it were merged like this, every review would fail."
                )
                raise error.with_message(advice=advice) from None
            self.patterns = combine_patterns(self.patterns, policy.exclude)
        return Exclusions(self.patterns)

    def describe(self) -> str:
        """Returns a note that lists the patterns that only the working tree has, or "" if there are none."""
        added = []
        for pattern in dict.fromkeys(self.patterns):
            if pattern and pattern not in self._trusted and not pattern.startswith(("#", "!")):
                added.append(f"`{pattern}`")
        if not added:
            return ""
        return f"`{POLICY_FILE}` in your working tree adds these exclusions: {', '.join(added)}."

    def explain_unreviewed(self, change: Change) -> str:
        """Returns why a review of the change cannot pass, or "" if the working tree's policy hides none of it."""
        excluded = Exclusions(self.patterns)
        trusted = Exclusions(self._trusted)
        paths = [path for path in sorted(change.hidden_paths) if path in excluded and path not in trusted]
        if not paths:
            return ""
        return (
            f"Only `{POLICY_FILE}` in your working tree excludes these changed files, so the review cannot pass: "
            f"{clip(', '.join(paths), 1000)}. If you want that exclusion, merge it into the default branch or pass it "
            "with `--exclude`. If not, remove it."
        )
