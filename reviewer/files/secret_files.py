"""Masks the values in dotenv, key and credential files.

Names and code stay, so that the change can still be reviewed.
"""

import re
from collections.abc import Iterator

from reviewer.files.classify import has_shebang, is_statement
from reviewer.files.paths import Secrecy, secrecy_by_name
from reviewer.support.mask import MASK, register_secret

_ASSIGNMENT = re.compile(
    r"""(?P<start> (?P<indent>\s*+) (?:[#;]++\s*+|-\s++)? (?:(?:export|set|readonly)\s++)?
        ["']? (?://[^\s=]{1,300}:)?  # In `.npmrc`, a registry's address comes before the name.
        (?P<name>[\w./@$:-]{1,200}?) ["']? \s*+ (?:=|:(?!\S)|(?<=["']):) \s*+ )
    (?P<value>.*)""",
    re.VERBOSE | re.DOTALL,
)
_PADDED_BASE64 = re.compile(r"\s*+(?=.*[a-z])[A-Za-z0-9+/]{7,}+==?")  # It looks like a name with no value.
_STRUCTURE = re.compile(r"""[\s#;,{}\[\]"'-]*+|\s*+(?:\[[\w .-]+\]|-----[A-Z0-9 ]+-----)""")
_SHELL_LINE = re.compile(r"\s*+(?:[^\s#;=]++\s++\S.*|fi|do|done|then|else|esac|dotenv)")
_SPACED_ASSIGNMENT = re.compile(r"\s*+(?:(?:setenv|set(?:\s++-\w++)*+)\s++\w++|[A-Z][A-Z0-9_]++)\s++(?=\S)")
_REFERENCE = re.compile(
    r"""["']? (?: \$\(.*\) | \$?\{\{.*\}\} | <%.*%> | \$\{\w+\} | \$[A-Z_]+ ) ["']? ,?
    | [a-z_]\w*+ (?: (?:\.\w++)+\(.*\) | \((?:["'].*)?\) )""",
    re.VERBOSE,
)
_SECRET_NAME = re.compile(r"pass(?:w|phrase|\b|_)|pwd|secret|token|key|credential|auth\b|salt|dsn|webhook", re.I)
_HARMLESS_NAME = re.compile(r"(?<!webhook)_(?:ur[il]|id|path|file|host|name|ttl|length)$", re.I)
_PRIVATE_NAME = re.compile(r"secret|token|pass|pwd|private|auth", re.IGNORECASE)
_WORD_IN_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SWITCH = re.compile(r"""(?P<switch>(["']?)(?:true|false|on|off)\2)(?P<comment>\s+#.*)?""", re.IGNORECASE)
_QUOTED = re.compile(r"""(["']).*?(?<!\\)\1(?!\w)""")
_ABOUT_A_SECRET = re.compile(
    r"_(?:header|storage|store|realm|prefix|type|algorithm|issuer|audience|field|user(?:name)?)$", re.IGNORECASE
)
_PLACEHOLDER = re.compile(
    r"""^(["']?)(?:true|false|\w{0,5}|secret|password|postgres|<.*>)\1$
    |^\#|your|example|change.?(?:me|this)|replace|placeholder|xxx|\.\.\.|\*\*\*""",
    re.IGNORECASE | re.VERBOSE,
)
_RANDOM = re.compile(r"""["']?(?=[A-Za-z+/_=-]*+\d)(?=[\w+/=-]*?[A-Za-z0-9]{20})[\w+/=-]{20,500}["']?""")
_KIND_OF_MANIFEST = re.compile(r"(?:apiVersion|kind|type|  name|  namespace): [\w./-]+")  # Kubernetes has these.
_PASSWORD_IN_ADDRESS = re.compile(r"://[^\s:/]{0,200}:([^\s@]{1,2000}(?:@[^\s/@]{1,200})*)@")
_INLINE_PAIR = re.compile(r"""[{,]\s*+["']?([\w-]++)["']?\s*+[=:]""")
_HERE_DOCUMENT = re.compile(r"<<-?[\"']?(\w+)")
_BLOCK = re.compile(r"[|>][+-]?")


def detect_secrecy(path: str, text: str) -> Secrecy | None:
    """Returns the kind of secret file that this is, going by its name and its content, or None."""
    return confirm_secrecy(secrecy_by_name(path), text)


def confirm_secrecy(secrecy: Secrecy | None, text: str) -> Secrecy | None:
    """Returns `secrecy`, or None for a script that only has a name such as `credentials` or `deploy.key`."""
    if has_shebang(text) and secrecy in (Secrecy.KEY, Secrecy.CREDENTIALS):
        return None
    return secrecy


def mask_values(text: str, secrecy: Secrecy) -> str:
    """Returns the text with its values masked. Every line keeps its number."""
    lines = text.split("\n")
    masked = []
    for line, shown in zip(lines, _mask_lines(lines, secrecy), strict=True):
        masked.append(shown + line[len(line.rstrip()) :])
    return "\n".join(masked)


def register_dotenv_secrets(path: str, text: str) -> None:
    """Makes `mask` hide the passwords and keys of a dotenv file in any text, each labelled as "NAME in PATH"."""
    for name, value in find_named_secrets(text):
        register_secret(value, label=f"{name} in {path}")


def find_named_secrets(text: str) -> Iterator[tuple[str, str]]:
    """Yields the name and value of each variable in a dotenv file that is certainly secret."""
    for line in text.splitlines():
        assignment = _ASSIGNMENT.match(line.rstrip())
        if not assignment or not _looks_like_secret(assignment):
            continue
        written = assignment["value"]
        only_describes_a_secret = _ABOUT_A_SECRET.search(assignment["name"]) and "://" not in written
        if only_describes_a_secret or _REFERENCE.fullmatch(written):
            continue
        value = _drop_comment(written).strip("\"'")
        for secret in _PASSWORD_IN_ADDRESS.findall(value) or [value]:
            yield assignment["name"], secret


def _mask_lines(lines: list[str], secrecy: Secrecy) -> Iterator[str]:
    continuation = _MultilineValue()
    is_manifest = any(line.startswith("apiVersion:") for line in lines)
    for raw_line in lines:
        line = raw_line.rstrip()
        assignment = _ASSIGNMENT.match(line)
        if continuation.continues_on(line):
            yield _mask_whole_line(line)
        elif is_manifest and _KIND_OF_MANIFEST.fullmatch(line):
            yield line
        elif not assignment or secrecy is Secrecy.KEY or _PADDED_BASE64.fullmatch(line):
            yield _mask_other_line(line, secrecy)
        elif _should_mask(assignment, secrecy):
            continuation = _MultilineValue(assignment["value"], len(assignment["indent"]))
            yield assignment["start"] + _mask_value(assignment["value"], secrecy)
        else:
            yield line


def _mask_value(value: str, secrecy: Secrecy) -> str:
    """Masks a value, unless it is a switch in a dotenv file. A reviewer must be able to see `DEBUG=true`."""
    switch = _SWITCH.fullmatch(value)
    if not switch or secrecy is not Secrecy.DOTENV:
        return MASK
    if switch["comment"]:
        return f"{switch['switch']} # {MASK}"
    return value


def _should_mask(assignment: re.Match[str], secrecy: Secrecy) -> bool:
    value = assignment["value"]
    if value.rstrip(",") in ("", '""', "''", "{", "[", "{}", "[]") or _REFERENCE.fullmatch(value):
        return False
    if secrecy in (Secrecy.TEMPLATE, Secrecy.SETTINGS):
        return _looks_like_secret(assignment)
    return True


def _looks_like_secret(assignment: re.Match[str]) -> bool:
    name = assignment["name"]
    value = _drop_comment(assignment["value"])  # A word such as "your" in a comment proves no placeholder.
    if password := _PASSWORD_IN_ADDRESS.search(value):
        return not (_PLACEHOLDER.search(password[1]) or _REFERENCE.fullmatch(password[1]))
    if value.startswith("{") and any(_SECRET_NAME.search(key) for key in _INLINE_PAIR.findall(value)):
        return True
    if _HARMLESS_NAME.search(name) or _is_public_name(name) or _PLACEHOLDER.search(value):
        return False
    return bool(_SECRET_NAME.search(name) or _RANDOM.fullmatch(value))


def _is_public_name(name: str) -> bool:
    """Returns True for a name such as `NEXT_PUBLIC_KEY`, but not for `PUBLICATION_KEY` or `PUBLIC_API_TOKEN`."""
    words = {word.lower() for word in _WORD_IN_NAME.findall(name)}
    return bool(words & {"public", "publickey"}) and not _PRIVATE_NAME.search(name)


def _drop_comment(value: str) -> str:
    if quoted := _QUOTED.match(value):
        return quoted[0]
    return value.partition(" #")[0].rstrip()


def _mask_other_line(line: str, secrecy: Secrecy) -> str:
    """Masks a line that is not an assignment, unless it is code."""
    if secrecy in (Secrecy.TEMPLATE, Secrecy.SETTINGS) or is_statement(line):
        return line
    if secrecy is Secrecy.DOTENV and (name := _SPACED_ASSIGNMENT.match(line)):  # fish and csh need no `=`.
        return name[0] + _mask_value(line[name.end() :], secrecy)
    if secrecy is Secrecy.DOTENV and _SHELL_LINE.fullmatch(line) and "=" not in line:
        return line
    return _mask_whole_line(line)


def _mask_whole_line(line: str) -> str:
    if _STRUCTURE.fullmatch(line):
        return line
    indent = line[: len(line) - len(line.lstrip())]
    if line.lstrip().startswith("#"):  # A comment often holds a former password.
        return f"{indent}# {MASK}"
    return indent + MASK


class _MultilineValue:
    """Follows a value over further lines.

    A value continues up to its closing quote or word, after a backslash, or on lines that are indented below it.
    """

    def __init__(self, value: str = "", indent: int | None = None) -> None:
        self._end = ""
        self._indent = None
        self._is_escaped = value.endswith("\\")
        quote = re.match(r"\"\"\"|'''|[\"'`]", value)
        if quote and quote[0] not in _drop_escapes(value[quote.end() :]):
            self._end = quote[0]
        elif here_document := _HERE_DOCUMENT.match(value):
            self._end = here_document[1]
        elif _BLOCK.fullmatch(value):
            self._indent = indent

    def continues_on(self, line: str) -> bool:
        """Takes the next line and returns whether it still belongs to the value."""
        if self._end:
            if self._end in _drop_escapes(line):
                self._end = ""
                self._is_escaped = False
            return True
        if self._is_escaped:
            self._is_escaped = line.endswith("\\")
            return True
        if self._indent is not None and not line[: self._indent + 1].strip():
            return True
        self._indent = None
        return False


def _drop_escapes(text: str) -> str:
    return re.sub(r"\\.", "", text)
