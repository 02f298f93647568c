"""Decides what the paths of a change allow, before any file is opened. Both names of a renamed file count."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from reviewer.config.exclusions import Exclusions
from reviewer.domain.coverage import LeftOut
from reviewer.files.classify import leaves_exempt_name
from reviewer.files.paths import Secrecy, is_program, looks_secret, secrecy_by_name, strip_template_marker


class ChangedPath(Protocol):
    """A changed file, as git or GitHub lists it."""

    @property
    def path(self) -> str:
        """Returns the path after the change."""

    @property
    def old_path(self) -> str:
        """Returns the path before the change."""

    @property
    def status(self) -> str:
        """Returns "added", "removed", "modified" or "renamed"."""


@dataclass(frozen=True)
class PathFilter:
    """Knows which paths of a change are excluded, generated or likely to hold secrets."""

    excluded: Exclusions
    generated: frozenset[str] = frozenset()
    inherited: Mapping[str, Secrecy] = field(default_factory=dict)  # See `find_inherited_secrecy`.

    def secrecy(self, path: str) -> Secrecy | None:
        """Returns the kind of secret file that this is, by its own name or the name that it came from."""
        return self.inherited.get(path) or secrecy_by_name(path)

    def check_excluded(self, file: ChangedPath) -> LeftOut | None:
        """Returns a `LeftOut` if the team excluded the file or marked it as generated, whatever its content."""
        if reason := self._exclusion_reason(file.path):
            return leave_out(file, reason)
        return None

    def counts_as_new(self, file: ChangedPath) -> bool:
        """Returns whether a file was renamed from a path that reviews may have left out.

        All of such a file is reviewed.
        """
        if file.status != "renamed":
            return False
        if self._exclusion_reason(file.old_path) or secrecy_by_name(file.old_path) is not secrecy_by_name(file.path):
            return True
        return leaves_exempt_name(file.old_path, file.path)

    def _exclusion_reason(self, path: str) -> str | None:
        if path in self.excluded:
            return "excluded"
        if path in self.generated:
            return "generated"
        return None


def leave_out(file: ChangedPath, reason: str) -> LeftOut:
    """Builds a `LeftOut`. It names the old path of a renamed file, so that no source file disappears unnoticed."""
    if file.old_path != file.path:
        return LeftOut(file.path, f"{reason}, moved from {file.old_path}")
    return LeftOut(file.path, reason)


def find_inherited_secrecy(files: Iterable[ChangedPath]) -> dict[str, Secrecy]:
    """Finds the files that hold a secret file's values under another name.

    That happens when a secret file is renamed, or is removed while its template is changed.
    """
    inherited = {}
    removed = {}
    templates = []
    for file in files:
        for source, target in ((file.old_path, file.path), (file.path, file.old_path)):
            if source == target or looks_secret(target) or not looks_secret(source):
                continue
            if is_program(target):  # Masking every value would hide its code.
                inherited[target] = Secrecy.SETTINGS
            elif secrecy := secrecy_by_name(source):
                inherited[target] = secrecy
        if secrecy := secrecy_by_name(file.path):
            if secrecy is Secrecy.TEMPLATE:
                templates.append(file.path)
            elif file.status == "removed":
                removed[file.path] = secrecy
    for path in templates:
        if secrecy := removed.get(strip_template_marker(path)):
            inherited[path] = secrecy
    return inherited
