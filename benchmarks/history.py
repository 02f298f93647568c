"""Builds cases from a repository's own history: commits that a later one reverts or names as the cause of a bug."""

import functools
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.corpus import Case, CaseError, Label, LocalCase, run_git
from reviewer.files.paths import is_code
from reviewer.support.text import clip

BUGS = "bugs"  # the sources of the two kinds of case
OTHERS = "others"
MAX_LINES = 3000  # a larger commit is usually vendored or generated code, and would cost more than all the others

_LABEL_CHARACTERS = 6000  # for the later commit's message, and again for its diff
_NEIGHBOURS = 40  # an unnamed commit is chosen among so many on each side of a bug's
_PULL_IN_SUBJECT = re.compile(r"\(#(\d+)\)\s*$|^Merge pull request #(\d+)\b")
_REFERENCE = r"(?:(?:https?://\S+/commit/)?(?P<commit>[0-9a-f]{7,40})|(?:(?<![\w/])#|\S+/pull/)(?P<pull>\d+))\b"
_ANY_REFERENCE = re.compile(_REFERENCE)
# Only wording that names the cause counts. "Fixes #12" names an issue, and "Follow-up to #12" need not be about a bug.
_NAMED_CAUSE = re.compile(
    r"""(?: \breverts? | ^fixes:(?=\s*[0-9a-f]{7})
        | \b(?:regression|bug|crash|panic|issue|problem|error|leak|race)\b [^.\n]{0,40}? (?<!not\ )
          \b(?:introduced|caused)\ (?:in|by|with)
        | \bregression\ (?:from|in|since|of) | \b(?:regressed|broken?)\ (?:in|by|with|since) )
    (?:[\s:(\[`]|\b(?:commit|PR|pull\ request)\b)+"""
    + _REFERENCE.replace("#", r"\#"),
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


class Commit(NamedTuple):
    """A commit of the repository's history."""

    id: str
    parent: str  # the first one
    message: str

    @property
    def subject(self) -> str:
        """The message's first line."""
        return self.message.partition("\n")[0]

    @property
    def is_revert(self) -> bool:
        """True if the commit undoes another."""
        return self.subject.lower().startswith("revert") or "This reverts commit" in self.message


def build_cases(repository: Path, max_bugs: int) -> list[Case]:
    """Returns up to `max_bugs` commits that caused a bug, newest first, and half as many others of similar size."""
    history = _History(repository)
    later_commits: dict[Commit, Commit] = {}
    for later in reversed(history.commits):  # oldest first, so that a bug's first fix is its label
        for cause in history.find_references(later, _NAMED_CAUSE):
            later_commits.setdefault(cause, later)

    # A fix shows what the bug was, but a revert often does not, so the reverted commits come last.
    causes = [commit for commit in history.commits if commit in later_commits]
    causes.sort(key=lambda commit: later_commits[commit].is_revert)
    bugs = list(itertools.islice((commit for commit in causes if history.is_suitable(commit)), max_bugs))
    if not bugs:
        raise ValueError(f"No commit in {repository} reverts an earlier one or names it as the cause of a bug.")

    cases = [history.make_case(bug, BUGS, [history.describe_fix(later_commits[bug])]) for bug in bugs]
    taken = {named for commit in history.commits for named in history.find_references(commit, _ANY_REFERENCE)}
    for bug in bugs[::2]:
        if other := history.find_similar(bug, taken):
            taken.add(other)
            cases.append(history.make_case(other, OTHERS, []))
    return cases


class _History:
    """The commits that lead to a repository's HEAD, newest first."""

    def __init__(self, repository: Path) -> None:
        self._repository = repository
        try:
            self._git_dir = (repository / self._git("rev-parse", "--git-common-dir").strip()).resolve()
            if self._git("rev-parse", "--is-shallow-repository").strip() == "true":
                raise ValueError(f"{repository} is a shallow clone. Run `git fetch --unshallow` there first.")
            log = self._git("log", "-z", "--topo-order", "--no-show-signature", "--format=%H %P%n%B", "HEAD", "--")
        except (CaseError, OSError) as error:
            raise ValueError(f"--history needs the folder of a git repository with commits: {error}") from None
        self.commits = []
        for entry in log.encode(errors="replace").decode().split("\0")[:-1]:
            ids, _, message = entry.partition("\n")
            id_, *parents = ids.split()
            self.commits.append(Commit(id_, parents[0] if parents else "", message.strip()))
        self._position = {commit: position for position, commit in enumerate(self.commits)}
        self._by_prefix = {commit.id[:7]: commit for commit in self.commits}
        self._by_pull = {}
        for commit in self.commits:
            if number := _PULL_IN_SUBJECT.search(commit.subject):
                self._by_pull[number[1] or number[2]] = commit

    def find_references(self, later: Commit, pattern: re.Pattern[str]) -> Iterator[Commit]:
        """Yields the earlier commits that a message names in this way, by their id or their pull request's number."""
        for match in pattern.finditer(later.message):
            id_ = (match["commit"] or "").lower()
            named = self._by_pull.get(match["pull"]) or self._by_prefix.get(id_[:7])
            if named and named.id.startswith(id_) and self._position[named] > self._position[later]:
                yield named

    def is_suitable(self, commit: Commit) -> bool:
        """True if the commit changes code, is not too large, and is not itself a revert."""
        changes_code = any(is_code(path) for path in self._count_lines(commit))
        return changes_code and not commit.is_revert and 0 < self._size(commit) <= MAX_LINES

    def find_similar(self, bug: Commit, taken: set[Commit]) -> Commit | None:
        """Returns the commit of about the same age whose size is closest to this one's.

        It shares no file with the bug's, so it is not the same change applied again.
        """
        position = self._position[bug]
        nearby = self.commits[max(position - _NEIGHBOURS, 0) : position + _NEIGHBOURS]
        candidates = []
        for commit in nearby:
            shares_no_file = self._count_lines(commit).keys().isdisjoint(self._count_lines(bug))
            if commit not in taken and shares_no_file and self.is_suitable(commit):
                candidates.append(commit)
        return min(candidates, key=lambda commit: abs(math.log(self._size(commit) / self._size(bug))), default=None)

    def describe_fix(self, later: Commit) -> Label:
        """Returns the label for a bug: the message and the diff of the commit that fixed or reverted it."""
        diff = self._git("diff-tree", "-p", "--no-ext-diff", later.parent, later.id).encode(errors="replace").decode()
        parts = [f"The bug that commit {later.id[:10]} later fixed or reverted:", later.message, diff]
        return Label(text="\n\n".join(clip(part, _LABEL_CHARACTERS) for part in parts))

    def make_case(self, commit: Commit, source: str, labels: Sequence[Label]) -> Case:
        """Returns the case in which the reviewer sees this commit's diff and its own message."""
        return LocalCase(
            id=commit.id[:10],
            source=source,
            repo=str(self._git_dir),
            base=commit.parent,
            head=commit.id,
            title=commit.subject or "(no message)",
            description=commit.message.partition("\n")[2].strip(),
            labels=list(labels),
        )

    def _size(self, commit: Commit) -> int:
        return sum(self._count_lines(commit).values())

    @functools.cache  # noqa: B019 - there is one history, and it lives as long as the program
    def _count_lines(self, commit: Commit) -> dict[str, int]:
        """Returns the number of changed lines by path. It is empty for a root commit, or if git lacks some files."""
        try:
            rows = self._git("diff-tree", "-r", "-z", "--numstat", commit.parent, commit.id).split("\0")[:-1]
        except CaseError:
            return {}
        files = [row.split("\t", 2) for row in rows]
        return {path: int(added) + int(removed) for added, removed, path in files if added != "-"}

    def _git(self, *args: str) -> str:
        return run_git(self._repository, {}, *args)
