"""Hides the values in a dotenv or key file. Its names and any code stay, so the change can still be reviewed."""

import re
from collections.abc import Iterator

from reviewer.core.kinds import has_shebang, is_statement
from reviewer.core.mask import MASK
from reviewer.core.paths import Secrecy, secrecy_of

_ASSIGNMENT = re.compile(
    r"""(?P<start> (?P<indent>\s*+) (?:[#;]++\s*+|-\s++)? (?:(?:export|set|readonly)\s++)?
        ["']? (?P<name>[\w./@$:-]{1,200}?) ["']? \s*+ (?:=|:(?!\S)|(?<=["']):) \s*+ )
    (?P<value>.*)""",
    re.VERBOSE | re.DOTALL,
)
_PADDED_BASE64 = re.compile(r"\s*+(?=.*[a-z])[A-Za-z0-9+/]{7,}+==?")  # would pass for a name with no value
_STRUCTURE = re.compile(r"""[\s#;,{}\[\]"'-]*+|\s*+(?:\[[\w .-]+\]|-----[A-Z0-9 ]+-----)""")
_SHELL_LINE = re.compile(r"\s*+(?:[^\s#;=]++\s++\S.*|fi|do|done|then|else|esac|dotenv)")
_SPACED_ASSIGNMENT = re.compile(r"\s*+(?:(?:setenv|set(?:\s++-\w++)*+)\s++\w++|[A-Z][A-Z0-9_]++)\s++(?=\S)")
_REFERENCE = re.compile(
    r"""["']? (?: \$\(.*\) | \$?\{\{.*\}\} | <%.*%> | \$\{\w+\} | \$[A-Z_]+ ) ["']? ,?
    | [a-z_]\w*+ (?: (?:\.\w++)+\(.*\) | \((?:["'].*)?\) )""",
    re.VERBOSE,
)
_SECRET_NAME = re.compile(r"pass(?:w|phrase|\b|_)|pwd|secret|token|key|credential|auth\b|salt|dsn|webhook", re.I)
_HARMLESS_NAME = re.compile(r"(?<!webhook)_(?:ur[il]|id|path|file|host|name|ttl|length)$|public", re.I)
_ABOUT_A_SECRET = re.compile(
    r"_(?:header|storage|store|realm|prefix|type|algorithm|issuer|audience|field|user(?:name)?)$", re.IGNORECASE
)
_PLACEHOLDER = re.compile(
    r"""^(["']?)(?:true|false|\w{0,5}|secret|password|postgres|<.*>)\1(?:\s+\#.*)?$
    |^\#|your|example|change.?(?:me|this)|replace|placeholder|xxx|\.\.\.|\*\*\*""",
    re.IGNORECASE | re.VERBOSE,
)
_RANDOM = re.compile(r"""["']?(?=[A-Za-z+/_=-]*+\d)(?=[\w+/=-]*?[A-Za-z0-9]{20})[\w+/=-]{20,500}["']?""")
_KIND_OF_MANIFEST = re.compile(r"(?:apiVersion|kind|type|  name|  namespace): [\w./-]+")  # Kubernetes
_PASSWORD_IN_ADDRESS = re.compile(r"://[^\s:/@]{0,99}:([^\s@]{1,200})@")
_INLINE_PAIR = re.compile(r"""[{,]\s*+["']?([\w-]++)["']?\s*+[=:]""")
_HERE_DOCUMENT = re.compile(r"<<-?[\"']?(\w+)")
_BLOCK = re.compile(r"[|>][+-]?")


def secrecy_in(path: str, text: str) -> Secrecy | None:
    """By name and content."""
    return confirmed(secrecy_of(path), text)


def confirmed(secrecy: Secrecy | None, text: str) -> Secrecy | None:
    """What a name says, unless it is a script that is only called `credentials` or `deploy.key`."""
    if has_shebang(text) and secrecy in (Secrecy.KEY, Secrecy.CREDENTIALS):
        return None
    return secrecy


def mask_values(text: str, secrecy: Secrecy) -> str:
    """Every line keeps its number."""
    lines = text.split("\n")
    masked = []
    for line, shown in zip(lines, _masked_lines(lines, secrecy), strict=True):
        masked.append(shown + line[len(line.rstrip()) :])
    return "\n".join(masked)


def secret_values(text: str) -> Iterator[str]:
    """The values of a dotenv file that are surely secret, and so worth hiding in other text too."""
    for line in text.splitlines():
        assignment = _ASSIGNMENT.match(line.rstrip())
        if assignment and _sounds_secret(assignment) and not _REFERENCE.fullmatch(assignment["value"]):
            if _ABOUT_A_SECRET.search(assignment["name"]) and "://" not in assignment["value"]:
                continue
            value = assignment["value"].partition(" #")[0].strip().strip("\"'")
            if quoted := re.match(r"""(["'])(.*?)\1""", assignment["value"]):
                value = quoted[2]
            yield from _PASSWORD_IN_ADDRESS.findall(value) or [value]


def _masked_lines(lines: list[str], secrecy: Secrecy) -> Iterator[str]:
    rest = _Continuation()
    is_manifest = any(line.startswith("apiVersion:") for line in lines)
    for line in map(str.rstrip, lines):
        assignment = _ASSIGNMENT.match(line)
        if rest.takes(line):
            yield _masked_whole(line)
        elif is_manifest and _KIND_OF_MANIFEST.fullmatch(line):
            yield line
        elif not assignment or secrecy is Secrecy.KEY or _PADDED_BASE64.fullmatch(line):
            yield _masked_unnamed(line, secrecy)
        elif _is_hidden(assignment, secrecy):
            rest = _Continuation(assignment["value"], len(assignment["indent"]))
            yield assignment["start"] + MASK
        else:
            yield line


def _is_hidden(assignment: re.Match[str], secrecy: Secrecy) -> bool:
    value = assignment["value"]
    if value.rstrip(",") in ("", '""', "''", "{", "[", "{}", "[]") or _REFERENCE.fullmatch(value):
        return False
    if secrecy in (Secrecy.TEMPLATE, Secrecy.SETTINGS):
        return _sounds_secret(assignment)
    return True


def _sounds_secret(assignment: re.Match[str]) -> bool:
    name, value = assignment["name"], assignment["value"]
    if password := _PASSWORD_IN_ADDRESS.search(value):
        return not (_PLACEHOLDER.search(password[1]) or _REFERENCE.fullmatch(password[1]))
    if value.startswith("{") and any(map(_SECRET_NAME.search, _INLINE_PAIR.findall(value))):
        return True
    if _HARMLESS_NAME.search(name) or _PLACEHOLDER.search(value):
        return False
    return bool(_SECRET_NAME.search(name) or _RANDOM.fullmatch(value))


def _masked_unnamed(line: str, secrecy: Secrecy) -> str:
    if secrecy in (Secrecy.TEMPLATE, Secrecy.SETTINGS) or is_statement(line):
        return line
    if secrecy is Secrecy.DOTENV and (name := _SPACED_ASSIGNMENT.match(line)):  # fish, csh, or a forgotten `=`
        return name[0] + MASK
    if secrecy is Secrecy.DOTENV and _SHELL_LINE.fullmatch(line) and "=" not in line:
        return line
    return _masked_whole(line)


def _masked_whole(line: str) -> str:
    if _STRUCTURE.fullmatch(line):
        return line
    indent = line[: len(line) - len(line.lstrip())]
    if line.lstrip().startswith("#"):  # often a former password
        return f"{indent}# {MASK}"
    return indent + MASK


class _Continuation:
    """The further lines of a value: up to its closing quote or word, after a backslash, or indented below it."""

    def __init__(self, value: str = "", indent: int | None = None) -> None:
        self._end, self._indent, self._is_escaped = "", None, value.endswith("\\")
        quote = re.match(r"\"\"\"|'''|[\"'`]", value)
        if quote and quote[0] not in _unescaped(value[quote.end() :]):
            self._end = quote[0]
        elif here := _HERE_DOCUMENT.match(value):
            self._end = here[1]
        elif _BLOCK.fullmatch(value):
            self._indent = indent

    def takes(self, line: str) -> bool:
        """Whether this next line still belongs to the value."""
        if self._end:
            if self._end in _unescaped(line):
                self._end, self._is_escaped = "", False
            return True
        if self._is_escaped:
            self._is_escaped = line.endswith("\\")
            return True
        if self._indent is not None and not line[: self._indent + 1].strip():
            return True
        self._indent = None
        return False


def _unescaped(text: str) -> str:
    return re.sub(r"\\.", "", text)
