"""Replaces the secrets in the writer's files with placeholders, and puts them back afterwards."""

import re
import secrets
from collections.abc import Callable, Mapping

from reviewer.files.secret_files import detect_secrecy, mask_values
from reviewer.support.mask import MASK, mask
from reviewer.support.text import decode_file

_MASK_PREFIX = MASK.removesuffix("]").encode()
_PLACEHOLDER = re.compile(re.escape(_MASK_PREFIX) + rb" [0-9a-f]{8}\]")


class Placeholders:
    """The placeholders of one run. A secret keeps its placeholder in every turn, even if it moves to another file."""

    def __init__(self) -> None:
        self._by_secret: dict[str, str] = {}
        self._by_path: dict[str, dict[bytes, bytes]] = {}  # each file's placeholders, with their secrets

    def hide(self, path: str, content: bytes) -> bytes | None:
        """Returns the content with placeholders, or None if a secret in it could not be restored byte for byte."""
        self.forget(path)
        text = decode_file(content)
        masked = mask(text)
        if secrecy := detect_secrecy(path, text):  # such as `.env.example`, where a real value may have been left
            masked = mask_values(masked, secrecy)
        if masked == text:
            return content
        if not content.endswith(text.encode()):  # it is not UTF-8
            return None
        lines = []
        for real, shown in zip(text.split("\n"), masked.split("\n"), strict=True):
            lines.append(self._hide_in_line(path, real, shown))
        return content.removesuffix(text.encode()) + "\n".join(lines).encode()

    def forget(self, path: str) -> None:
        """Forgets which secrets a file held."""
        self._by_path.pop(path, None)

    def restore(self, edited: Mapping[str, bytes]) -> dict[str, bytes]:
        """Returns the edited files with their secrets. A secret may be moved to another file, but not copied."""
        moved = self._find_removed(edited)
        restored = {}
        for path, content in edited.items():
            allowed = moved | self._by_path.get(path, {})
            for placeholder in set(_PLACEHOLDER.findall(content)) & allowed.keys():
                content = content.replace(placeholder, allowed[placeholder])
            restored[path] = content
        return restored

    def find_still_masked(self, restored: Mapping[str, bytes], read_original: Callable[[str], bytes]) -> list[str]:
        """Returns those of the restored files in which a mask is left where a secret belongs."""
        a_secret_is_gone = False  # the writer may have retyped its line in another file
        for path in restored.keys() & self._by_path.keys():
            for secret in self._by_path[path].values():
                if all(secret not in content for content in restored.values()):
                    a_secret_is_gone = True
        still_masked = []
        for path, content in restored.items():
            has_more_masks = content.count(_MASK_PREFIX) > read_original(path).count(_MASK_PREFIX)
            if has_more_masks and (path in self._by_path or a_secret_is_gone or _PLACEHOLDER.search(content)):
                still_masked.append(path)
        return still_masked

    def _find_removed(self, edited: Mapping[str, bytes]) -> dict[bytes, bytes]:
        """Returns the placeholders that are no longer in a file that held them, with their secrets."""
        removed = {}
        for path, content in edited.items():
            for placeholder, secret in self._by_path.get(path, {}).items():
                if placeholder not in content:
                    removed[placeholder] = secret
        return removed

    def _hide_in_line(self, path: str, real: str, shown: str) -> str:
        """Replaces everything from the line's first secret to its last with one placeholder."""
        if real == shown:
            return real
        before = shown.partition(MASK)[0]
        after = shown.rpartition(MASK)[2]
        if not (real.startswith(before) and real.endswith(after)):
            before = ""
            after = ""
        secret = real.removeprefix(before).removesuffix(after)
        placeholder = self._by_secret.setdefault(secret, f"{_MASK_PREFIX.decode()} {secrets.token_hex(4)}]")
        self._by_path.setdefault(path, {})[placeholder.encode()] = secret.encode()
        return f"{before}{placeholder}{after}"
