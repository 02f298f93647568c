"""Decides whether a file is reviewed, or left out as binary, minified, a lock file or bulk data.

`reason_to_leave_out` is the entry point. The name and the content decide together, because the author of a change
chooses both and could otherwise hide code behind a harmless name.
"""

import re
from typing import NamedTuple, Self

from reviewer.files.paths import is_code, name_pattern
from reviewer.support.text import decode_file

SAMPLE_BYTES = 8000
BINARY = "binary"
VALUES_MASKED = "values in such a file are masked, harmless ones too"
_SMALL_DATA = 32_000  # These three sizes count the characters in the changed lines.
_LARGE_DATA = 250_000
_SMALL_ASSET = 1000
_MINIFIED_LINE = 200  # People write shorter lines than this.
_SHORT_LINES_IN_A_BUNDLE = 0.05  # At most this share of a bundle's characters is code on shorter lines.

_LOCK_NAME = name_pattern(
    r"""(?:yarn|bun|deno|uv|poetry|pdm|pipfile|pixi|conda|cargo|gemfile|composer|mix|pubspec|podfile|flake|chart
    |gopkg|glide|paket|renv|rebar|berksfile|conan|devbox|module\.bazel|stack\.yaml|requirements(?:-dev)?)\.lock
    | [^/]*\.lockfile | package-lock\.json | npm-shrinkwrap\.json | pnpm-lock\.yaml | packages\.lock\.json
    | go\.sum | go\.work\.sum | package\.resolved | \.terraform\.lock\.hcl | pylock\.toml"""
)
_BINARY_NAME = name_pattern(
    r"""[^/]*\.(?:png|jpe?g|gif|webp|avif|ico|icns|bmp|tiff?|psd|pdf|docx?|xlsx?|pptx?|woff2?|ttf|otf|eot|mp[34]|mov
    |avi|webm|wav|ogg|flac|zip|gz|tgz|bz2|xz|zst|7z|rar|tar|jar|whl|exe|dll|dylib|class|pyc|wasm|sqlite3?|parquet
    |npy|npz|onnx|safetensors|lockb|bin|pkl|heic|mkv|apk)"""
)
_ANY_LOCK = name_pattern(r"[^/]*\.lock")
_TABLE_OR_LOG = name_pattern(r"[^/]*\.(?:csv|tsv|psv|jsonl|ndjson|geojson|topojson|har|log|dat|arff)")
_DATA_IF_HUGE = name_pattern(r"[^/]*\.(?:json|xml|txt|snap)")
_FIXTURE = name_pattern(
    r"(?:(?:__)?(?:fixture|snapshot|cassette)s?(?:__)?|test[-_]?data)/.*\.(?:json|xml|txt|snap|ya?ml|html|golden)"
)
_JSON = name_pattern(r"[^/]*\.json")
_SVG = name_pattern(r"[^/]*\.svg")
_WEB = name_pattern(r"[^/]*\.(?:[cm]?js|css)")
_MINIFIED = name_pattern(r"[^/]*\.min\.(?:[cm]?js|css) | [^/]*\.(?:[cm]?js|css|ts)\.map")
_BUILT = name_pattern(
    r"""(?:[^/]*[.-])?(?:min|bundle|chunk)\.(?:[cm]?js|css) | [^/]*\.(?:[cm]?js|css|ts)\.map
    | (?:dist|build|out|vendor|third[-_]party|node_modules|static|assets|public)/.*\.(?:[cm]?js|css)"""
)

_LFS_POINTER = re.compile(r"version https://git-lfs\.github\.com/spec/v1\s+oid sha256:[0-9a-f]{64}\s+size \d+\s*")
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f\ufffd]+")
# draw.io and Mermaid write their labels as HTML in a `foreignObject`, so only HTML that runs or loads something counts.
_ACTIVE_SVG = re.compile(
    rb"<(?:\w+:)?(?:script|i?frame|object|embed|form|meta|link|base)\b|\son[a-z]+\s*=|javascript:|<!ENTITY",
    re.IGNORECASE,
)
_COMMENT_STARTS = (b"/*", b"*", b"//")
_COMMAND = r"""(?:curl|wget|eval|exec|sudo|rm|chmod|bash|sh|python3?|node|source|echo|import|def|function)[ ]+[^\s=:]
    | (?:\.{1,2}|/bin|/usr/bin)/[\w./-]+(?:[ ]|\r?$)
    | [a-z_][\w.]*\(.*\)[;:]?\r?$"""
_COMMAND_LINE = re.compile(rf"^(?:{_COMMAND})", re.MULTILINE | re.VERBOSE)
_STATEMENT = re.compile(rf"\s*(?:{_COMMAND} | \{{[{{%] | <% | \#!/)", re.VERBOSE)


class Edit(NamedTuple):
    """The size of a file's added and removed lines."""

    characters: int
    lines: int
    removes_the_file: bool = False

    @classmethod
    def from_patch(cls, patch: bytes, removes_the_file: bool) -> Self:
        """Measures a patch from which the text of unchanged lines has been removed."""
        return cls(len(patch), patch.count(b"\n+") + patch.count(b"\n-"), removes_the_file)

    @classmethod
    def estimate(cls, size: int, start: bytes) -> Self:
        """Estimates the edit to a file that is too large to diff, from its size and its first bytes."""
        return cls(size, size * start.count(b"\n") // max(len(start), 1))

    @property
    def has_long_lines(self) -> bool:
        """Returns whether the changed lines are, on average, longer than people write them."""
        return self.characters > _SMALL_ASSET and self.characters > self.lines * _MINIFIED_LINE


class FileFacts(NamedTuple):
    """What is known about one file. Each source of changes fills in as much as it can."""

    path: str
    content: bytes | None = None  # The first `SAMPLE_BYTES` are enough. It is None if the content is not available.
    previous: bytes = b""  # the content before the change
    edit: Edit | None = None
    lacks_patch: bool = False  # GitHub shows no patch, because the file is binary or its diff is too large.


def reason_to_leave_out(file: FileFacts) -> str | None:
    """Returns why no model should read this file, or None if it should be reviewed.

    The name alone decides only if the content is not available.
    """
    if file.content is None:
        return _by_name(file.path) or (_by_bulky_name(file.path) if file.lacks_patch else None)
    reason = _by_content(file.path, file.content)
    if reason == BINARY and _was_text(file):
        reason = None  # A script still runs after binary data has been appended to it.
    if reason is None and file.edit is not None:
        return _by_edit(file.path, file.edit, content=file.content, previous=file.previous)
    return reason


def _was_text(file: FileFacts) -> bool:
    return bool(file.previous) and not _by_name(file.path) and not _by_content(file.path, file.previous)


def _by_bulky_name(path: str) -> str | None:
    if _MINIFIED.search(path):
        return "minified"
    if _TABLE_OR_LOG.search(path) or _FIXTURE.search(path):
        return "large data"
    return None


def _by_name(path: str) -> str | None:
    """Returns what the file most likely is, going by its name alone."""
    if _LOCK_NAME.search(path):
        return "lock file"
    if _BINARY_NAME.search(path):
        return BINARY
    return None


def _by_content(path: str, content: bytes) -> str | None:
    """Recognises binary files, lock files and Git LFS pointers by their first `SAMPLE_BYTES`."""
    start = decode_file(content[:SAMPLE_BYTES])
    if has_shebang(start):
        return None
    if _LFS_POINTER.fullmatch(start):
        return "Git LFS pointer"
    if _is_binary(path, start):
        return BINARY
    if _LOCK_NAME.search(path) and not is_script(start):
        return "lock file"
    return None


def _by_edit(path: str, edit: Edit, *, content: bytes, previous: bytes) -> str | None:
    """Recognises bulk data by the size of the edit, so that a small edit to a large file is still reviewed."""
    if edit.characters <= _SMALL_ASSET or content.startswith(b"#!"):
        return None
    is_small = edit.characters <= _SMALL_DATA
    if edit.removes_the_file and _WEB.search(path):
        is_large_build = _BUILT.search(path) and not is_small
        if is_large_build or _is_mostly_long_lines(content):
            return "deleted bundle"
    if edit.has_long_lines and _is_minified(path, content=content, previous=previous):
        return "minified"
    if _SVG.search(path) and not _ACTIVE_SVG.search(content):
        return "SVG image"
    if is_small:
        return None
    if _ANY_LOCK.search(path) and not is_script(decode_file(content[:SAMPLE_BYTES])):
        return "lock file"
    if _JSON.search(path) and edit.has_long_lines:
        return "one-line JSON"
    is_large_data = _DATA_IF_HUGE.search(path) and edit.characters > _LARGE_DATA
    if _TABLE_OR_LOG.search(path) or _FIXTURE.search(path) or is_large_data:
        return "large data"
    return None


def has_binary_name(path: str) -> bool:
    """Returns whether the name is that of an image, an archive or another binary format."""
    return bool(_BINARY_NAME.search(path))


def is_binary(path: str, content: bytes) -> bool:
    """Returns whether a file with this name and content is binary."""
    return _by_content(path, content) == BINARY


def leaves_exempt_name(old_path: str, path: str) -> bool:
    """Returns whether a rule for leaving files out may have covered the old name but not the new one."""
    exempt = (_LOCK_NAME, _BINARY_NAME, _ANY_LOCK, _TABLE_OR_LOG, _DATA_IF_HUGE, _FIXTURE, _SVG, _BUILT)
    return any(names.search(old_path) and not names.search(path) for names in exempt)


def is_bulky_name(path: str) -> bool:
    """Returns whether the name suggests bulk data, which a search looks at last."""
    return any(names.search(path) for names in (_LOCK_NAME, _ANY_LOCK, _TABLE_OR_LOG, _SVG, _MINIFIED))


def has_shebang(text: str) -> bool:
    """Returns whether the text starts by naming an interpreter."""
    return text.startswith("#!")


def is_script(text: str) -> bool:
    """Returns whether the text has a shebang, or a line that starts with a common command or is a call."""
    return has_shebang(text) or bool(_COMMAND_LINE.search(text))


def is_statement(line: str) -> bool:
    """Returns whether one line is a command, a call or a template directive."""
    return bool(_STATEMENT.match(line))


def _is_minified(path: str, *, content: bytes, previous: bytes) -> bool:
    """Returns whether the whole file is minified.

    People also write code under `assets` or `static`, and may embed an image or some data in it on one long line. So
    unless the name says that the file is minified, both of its versions must look like a bundle.
    """
    if _MINIFIED.search(path):
        return len(content) > content.count(b"\n") * _MINIFIED_LINE
    if not (_BUILT.search(path) and _is_mostly_long_lines(content) and _is_mostly_long_lines(previous)):
        return False
    punctuation = sum(content.count(character) for character in b";{(")  # An embedded image has none.
    return punctuation * 100 > len(content)


def _is_mostly_long_lines(content: bytes) -> bool:
    """Returns whether almost none of the code is on short lines. A licence in a comment is not code."""
    short = 0
    for line in content.splitlines():
        if len(line) <= _MINIFIED_LINE and not line.lstrip().startswith(_COMMENT_STARTS):
            short += len(line)
    return short <= len(content) * _SHORT_LINES_IN_A_BUNDLE


def _is_binary(path: str, start: str) -> bool:
    """Decides from the start of a file. It needs more evidence than git, for which one NUL byte is enough."""
    if _BINARY_NAME.search(path):
        whole_characters = start.removesuffix("\ufffd")  # The sample may end inside a character.
        return start.startswith("%PDF-") or bool(_NOT_TEXT.search(whole_characters))
    if "\0" not in start or is_code(path):
        return False
    if start.startswith("SQLite format 3\0"):  # Its first page is mostly padding and the schema's text.
        return True
    text, binary_runs = _NOT_TEXT.subn("", start)
    unreadable = len(start) - len(text) - start.count("\0")
    return "\n" not in text or binary_runs * 10 > len(text) or unreadable * 2 > len(text)
