"""Parses lists of path patterns in the forms that people write for other tools."""

import re
from collections.abc import Iterator

_MAX_EXPANSIONS = 1000
_CLASS = r"\[\[[^\[\]\n]*\]\]|\[[^\[\]\n]*\]"  # Next.js names a folder `[[...slug]]`.
_BRACKETED_LIST = re.compile(rf"\[(?!(?:\w-\w)+\])((?:[^\[\]]|{_CLASS})*+)\]")  # `[a-z]` is a pattern.
_ITEM = re.compile(
    r"""\s*+(?: "[^"]*" | '[^']*' )(?=\s*(?:,|$)) | (?: \\. | \{(?:[^{}]|\{[^{}]*\})*\} | [^,] )+""", re.X
)
_ALTERNATIVES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
_COMMENT = re.compile(r"\s+#(?:\s.*)?$")


def split_list(text: str) -> Iterator[str]:
    """Splits a list at line ends and commas, with or without brackets around it. A comment line is yielded whole."""
    lines = [_COMMENT.sub("", line.strip()) for line in re.split(r"[\r\n]", text.removeprefix("\ufeff"))]
    code = "\n".join(line for line in lines if not line.startswith("#")).strip()
    if whole := _BRACKETED_LIST.fullmatch(code):
        lines = whole[1].split("\n")
    for line in lines:
        if line.startswith("#"):
            yield line
            continue
        line = line.removeprefix("- ")
        if bracketed := _BRACKETED_LIST.fullmatch(line):
            line = bracketed[1]
        for item in _ITEM.findall(line):
            if item := _unquote(item.strip()):
                yield item


def expand_braces(pattern: str) -> list[str]:
    """Expands `*.{js,ts}` to `*.js` and `*.ts`. Raises a `ValueError` if there are too many results."""
    waiting = [pattern]
    done = []
    while waiting:
        first = waiting.pop(0)
        if braces := _ALTERNATIVES.search(first):
            for choice in braces[1].split(","):
                waiting.append(first[: braces.start()] + choice.strip() + first[braces.end() :])
        else:
            done.append(first)
        if len(waiting) + len(done) > _MAX_EXPANSIONS:
            raise ValueError(f"the braces of one pattern expand to more than {_MAX_EXPANSIONS} patterns")
    return list(dict.fromkeys(done))


def _unquote(item: str) -> str:
    if len(item) > 1 and item[0] == item[-1] and item[0] in "\"'":
        return item[1:-1].strip()
    return item
