"""Parses a rules file: its text, the paths that its front matter limits it to, and the files that it imports."""

import contextlib
import re
from typing import NamedTuple

from reviewer.config.exclusions import Exclusions
from reviewer.config.globs import expand_braces, split_list

_FRONT_MATTER = re.compile(r"---[ \t]*\n((?:[\w\"'][\w\"'-]*[ \t]*:.*\n|[ \t#\]-].*\n|\n)*?)---[ \t]*(?:\n|\Z)")
_FIELD = re.compile(r"^[\"']?([\w-]+)[\"']?[ \t]*:(.*(?:\n(?:[ \t#\]-].*|$))*)", re.MULTILINE)
_PATH_FIELDS = ("paths", "applyto", "globs")
_CODE = re.compile(r"^[ \t]*(```+|~~~+).*?(?:^[ \t]*\1|\Z)|`[^`\n]+`", re.MULTILINE | re.DOTALL)
_IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s()*])+)")


class RulesFile(NamedTuple):
    """This is a parsed rules file, such as `AGENTS.md`."""

    body: str
    patterns: tuple[str, ...] = ()  # Without patterns, the rules apply to every file.
    is_for_reviews: bool = True

    def covers(self, paths: list[str]) -> bool:
        """Returns whether the rules apply to any of these paths.

        Invalid patterns match everything, because an extra rule does less harm than a missing one.
        """
        with contextlib.suppress(ValueError, re.error):
            globs = []
            for pattern in self.patterns:
                globs += expand_braces(pattern.removeprefix("./"))
            matching = Exclusions(globs or ["*"])
            return any(path in matching for path in paths)
        return True

    @property
    def imports(self) -> list[str]:
        """Returns the paths that the text imports with `@path`, outside code spans and blocks."""
        found = _IMPORT.findall(_CODE.sub(" ", self.body))
        return [path.replace("\\ ", " ").replace("\\", "/").partition("#")[0].rstrip(".,;:!?") for path in found]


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
    return RulesFile(
        body=text[front_matter.end() :].strip(),
        patterns=tuple(pattern for pattern in patterns if not pattern.startswith("#")),
        is_for_reviews="code-review" not in fields.get("excludeagent", ""),
    )
