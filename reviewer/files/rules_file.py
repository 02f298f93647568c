"""Parses a rules file: its text, the paths that its front matter limits it to, and the files that it imports."""

import functools
import re
from typing import NamedTuple

from reviewer.config.exclusions import Exclusions, read_patterns
from reviewer.config.globs import split_list

_FRONT_MATTER = re.compile(r"---[ \t]*\n((?:[\w\"'][\w\"'-]*[ \t]*:.*\n|[ \t#\]-].*\n|\n)*?)---[ \t]*(?:\n|\Z)")
_FIELD = re.compile(r"^[\"']?([\w-]+)[\"']?[ \t]*:(.*(?:\n(?:[ \t#\]-].*|$))*)", re.MULTILINE)
_PATH_FIELDS = ("paths", "applyto", "globs")
_NO_VALUE = ("null", "~")
_PLAIN_PATTERN = re.compile(r"[\w./*?{},@-]+")  # Every tool reads these characters in the same way.
_EXTENDED_GLOB = re.compile(r"[@+?*!]\(")
_CODE = re.compile(r"^[ \t]*(```+|~~~+).*?(?:^[ \t]*\1|\Z)|`[^`\n]+`", re.MULTILINE | re.DOTALL)
_IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s()*])+)")


class RulesFile(NamedTuple):
    """A parsed rules file, such as `AGENTS.md`."""

    body: str
    patterns: tuple[str, ...] = ()  # Without patterns, the rules apply to every file.
    is_for_reviews: bool = True

    def covers(self, paths: list[str]) -> bool:
        """Returns whether the rules apply to any of these paths.

        Patterns in a syntax that we know we cannot read match everything, because an extra rule does less harm than a
        missing one. The model is shown the patterns.
        """
        try:
            matching = _compile(self.patterns)
        except ValueError:
            return True
        return any(path in matching for path in paths)

    def find_unclear_pattern(self, all_paths: list[str]) -> str | None:
        """Returns a pattern that has unusual characters and matches no file at all, so it was probably misread."""
        for pattern in self.patterns:
            if not _PLAIN_PATTERN.fullmatch(pattern) and not self._replace(patterns=(pattern,)).covers(all_paths):
                return pattern
        return None

    @property
    def imports(self) -> list[str]:
        """Returns the paths that the text imports with `@path`, outside code spans and blocks."""
        found = _IMPORT.findall(_CODE.sub(" ", self.body))
        return [path.replace("\\ ", " ").replace("\\", "/").partition("#")[0].rstrip(".,;:!?") for path in found]


@functools.cache
def _compile(patterns: tuple[str, ...]) -> Exclusions:
    """Returns the paths that the patterns match. Raises a `ValueError` for a syntax that cannot be translated."""
    if any(_EXTENDED_GLOB.search(pattern) for pattern in patterns):
        raise ValueError("gitignore syntax has no extended globs")
    globs = read_patterns(list(patterns))
    if all(glob.startswith("!") for glob in globs):
        globs = ("*", *globs)
    return Exclusions(globs)


def parse_rules_file(text: str) -> RulesFile:
    """Separates the front matter of a rules file from its body."""
    text = "\n".join(text.splitlines()).strip()
    front_matter = _FRONT_MATTER.match(text)
    if not front_matter or not _FIELD.search(front_matter[1]):
        return RulesFile(text)
    fields = {name.casefold(): value for name, value in _FIELD.findall(front_matter[1])}
    patterns: list[str] = []
    for name in _PATH_FIELDS:
        for item in split_list(fields.get(name, "").strip().lstrip("|>")):
            patterns += split_list(item)  # One quoted string may contain several patterns.
    if fields.get("alwaysapply", "").strip().casefold() == "true":  # Cursor then ignores the patterns.
        patterns = []
    return RulesFile(
        body=text[front_matter.end() :].strip(),
        patterns=tuple(pattern for pattern in patterns if not pattern.startswith("#") and pattern not in _NO_VALUE),
        is_for_reviews="code-review" not in fields.get("excludeagent", ""),
    )
