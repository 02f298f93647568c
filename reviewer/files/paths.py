"""Tells from a file's name whether it is code, a test, documentation or a place for secrets."""

import functools
import re
from enum import Enum, IntEnum, auto
from pathlib import PurePosixPath


def name_pattern(pattern: str) -> re.Pattern[str]:
    """Compiles a verbose regular expression that matches the last whole components of a path, in any case."""
    return re.compile(f"(?:^|/)(?:{pattern})\\Z", re.IGNORECASE | re.VERBOSE)


_PROGRAM = name_pattern(
    r"""[^/]*\.(?:pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|rb|php|java|kts?|scala|swift|[ch](?:pp)?|cc|cs|vb|vbs|lua|pl|r
    |dart|exs?|gradle|groovy|cmake|mk|sql|html?|css|tf)"""
)
_SCRIPT_OR_SETTINGS = name_pattern(
    r"""[^/]*\.(?:sh|bash|zsh|ps[dm]?1|bat|cmd|ya?ml|json|toml|xml|ini|cfg|conf|config|ipynb)
    | (?:[^/]*\.)?(?:docker|container|make|jenkins|rake|gem|vagrant|just|proc)file(?:\.[^/]*)?"""
)
_OTHER_SOURCE = name_pattern(
    r"""[^/]*\.(?:sh|bash|zsh|fish|ps[dm]?1|bat|cmd|awk|ipynb|pyx|pxd|cxx|hh|hxx|cuh?|mm?|s|asm|fs[ix]?|f(?:90|95|03)?
    |pm|jl|hs|mli?|clj[cs]?|erl|hrl|elm|gleam|lisp|el|scm|rkt|nim|zig|cr|d|s?v|vhdl?|sol|gd|pas|ad[bs]|tcl|vim|coffee
    |nix|bzl|bazel|sbt|rake|gemspec|podspec|bicep|proto|thrift|graphql|gql|prisma|s[ac]ss|less|styl|astro|razor
    |cshtml|xaml|qml|jsp|erb|haml|slim|h?eex|ejs|hbs|pug|twig|liquid|j2|jinja2?|tm?pl|glsl|hlsl|wgsl|metal)"""
)
_SQL_SOURCE = name_pattern(r"(?:migrations?|migrate|queries)/.*\.sql | schema\.sql")  # Other SQL may be a dump.
_BUILD_FILE = name_pattern(
    r"""(?:[^/]*\.)?(?:docker|container|(?:gnu)?make|jenkins|rake|gem|pod|pip|vagrant|just|proc)file
    | (?:docker|container|make|jenkins)file\.(?!(?:txt|log|out|bak|orig|md)\Z)[\w-]+
    | (?:package|composer|deno|angular|nx|turbo|lerna|biome|vcpkg|cmakepresets|devcontainer)\.jsonc?
    | [jt]sconfig(?:\.[\w-]+)?\.json | \.(?:babel|eslint|prettier|stylelint|swc)rc(?:\.json|\.ya?ml)?
    | (?:pyproject|cargo|\.?ruff|rust-toolchain|\.?rustfmt|pixi|libs\.versions|codex-review)\.toml
    | setup\.cfg | (?:tox|pytest|mypy)\.ini | manifest\.in | cmakelists\.txt | conanfile\.txt
    | go\.(?:mod|work) | meson\.build | configure\.ac | (?-i:BUILD|WORKSPACE)
    | (?:requirements|constraints)(?:[-_.](?:dev|tests?|docs|lint|ci|prod|base))?\.(?:txt|in)
    | (?:pom|build|androidmanifest)\.xml | [^/]*\.(?:(?:cs|fs|vb|vcx)proj|sln|props|targets|cabal)
    | (?:(?:docker-)?compose(?:\.[\w-]+)?|action|pubspec|chart|kustomization|taskfile|mkdocs|pnpm-workspace|dependabot
        |azure-pipelines|\.gitlab-ci|\.travis|\.pre-commit-config|\.golangci|\.goreleaser|\.rubocop)\.ya?ml
    | (?:\.github/workflows|\.circleci)/[^/]*\.ya?ml | \.(?:git|docker)ignore | \.gitattributes | \.editorconfig"""
)
_DOTENV = name_pattern(
    r"""\.env(?:[._ -][^/]*)? | [^/]*\.env(?:\.(?:local|dev|prod|stag|test|qa|uat|ci)[a-z]*)? | \.envrc[^/]*
    | \.flaskenv | \.dev\.vars[^/]*"""
)
# These suffixes may name a language, or else a tool or a country.
_DOTENV_OR_PROGRAM = name_pattern(r"\.env\.(?:tf|pl|cs|rs|sql|(?:\w+\.)?php)")
_KEY = name_pattern(
    r"""id_(?:rsa|dsa|ecdsa|ed25519)[^/]* | [._]netrc | \.pgpass | \.git-credentials | \.htpasswd
    | [^/]*\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx)"""
)
_CREDENTIALS = name_pattern(
    r"""\.pypirc | credentials | kubeconfig | \.secrets | [^/]*\.tfstate
    | \.?(?:credentials|secrets?|client_secret[^/]*)\.(?:json|ya?ml|toml|ini|txt)
    | \.?service[-_]?account[^/]*\.json"""
)
_SETTINGS_WITH_SECRETS = name_pattern(r"\.npmrc | [^/]*\.tfvars")
_ONLY_ABOUT_SECRETS = name_pattern(r"[^/]*\.(?:pub|mdx?|rst) | (?:workflows|tasks|locales?|i18n)/.*\.(?:ya?ml|json)")
_BACKUP = re.compile(
    r"(?:[~#]|\.~\d+~|[._-](?:bak|backup|old|orig|save|tmp|copy|sw[op]|\d{1,14})|(?: -)? copy| \(?\d{1,3}\)?)\Z",
    re.IGNORECASE,
)
_EDITORS_PREFIX = re.compile(r"^#|^\.(?=\.)")
_TEMPLATE = re.compile(r"[._-](?:example|sample|template|dist)(?![^._-])|^(?:example|sample|template)(?=\.env)", re.I)
_PROSE = name_pattern(
    r"""[^/]*\.(?:mdx?|markdown|rst|adoc) | docs?/.*\.(?:txt|html?|svg)
    | (?:readme|changelog|changes|news|licen[cs]e|copying|notice|authors|contributors|contributing)(?:\.txt)?"""
)
_TEST_AFFIX = re.compile(r"^test_|[._-](?:test|spec)s?$|(?<=[a-z0-9])(?:Tests?|Spec)$")
_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|specs?|__tests__|e2e|testdata|fixtures)/", re.IGNORECASE)
_DOCS = re.compile(r"\.(?:mdx?|rst|adoc)$|(?:^|/)docs?/", re.IGNORECASE)


def is_code(path: str) -> bool:
    """Returns whether the name is that of a program, a script or a settings file."""
    return is_program(path) or bool(_SCRIPT_OR_SETTINGS.search(path))


def is_program(path: str) -> bool:
    """Returns whether the name is that of a source file in a common programming or markup language."""
    return bool(_PROGRAM.search(path))


def is_source_or_build_file(path: str) -> bool:
    """Returns whether the name is that of source code, or of a known build file such as `package.json`.

    A format that also holds data, such as JSON, YAML or SQL, counts only under a name that a tool gives a meaning.
    """
    if path.casefold().endswith(".sql"):
        return bool(_SQL_SOURCE.search(path))
    return any(names.search(path) for names in (_PROGRAM, _OTHER_SOURCE, _BUILD_FILE))


class Secrecy(Enum):
    """Lists the kinds of file in which people keep secrets."""

    DOTENV = auto()
    KEY = auto()  # The whole content is the secret.
    CREDENTIALS = auto()
    SETTINGS = auto()  # Most values are harmless, as in `.npmrc`.
    TEMPLATE = auto()  # It is meant to hold placeholders, as `.env.example` is.


_SECRET_NAMES = {
    Secrecy.KEY: _KEY,
    Secrecy.DOTENV: _DOTENV,
    Secrecy.CREDENTIALS: _CREDENTIALS,
    Secrecy.SETTINGS: _SETTINGS_WITH_SECRETS,
}


@functools.cache
def secrecy_by_name(path: str) -> Secrecy | None:
    """Returns the kind of secret file that the name suggests, or None.

    A backup counts as the file that it was made from.
    """
    current_name = _strip_backup_markers(path)
    original = strip_template_marker(current_name)
    for secrecy, names in _SECRET_NAMES.items():
        if not names.search(original.rpartition("/")[2]):
            continue
        if _DOTENV_OR_PROGRAM.search(original):
            return Secrecy.TEMPLATE
        if is_program(original) or _ONLY_ABOUT_SECRETS.search(original):
            return None
        if original != current_name:
            return Secrecy.TEMPLATE
        return secrecy
    return None


def looks_secret(path: str) -> bool:
    """Returns whether the name suggests real secrets, as opposed to a template with placeholders."""
    return secrecy_by_name(path) not in (None, Secrecy.TEMPLATE)


def strip_template_marker(path: str) -> str:
    """Returns the path that a template stands for, such as `.env` for `.env.example`."""
    folder, slash, name = path.rpartition("/")
    return folder + slash + _TEMPLATE.sub("", name)


def _strip_backup_markers(path: str) -> str:
    folder, slash, name = path.rpartition("/")
    while mark := _BACKUP.search(name):
        name = name[: mark.start()]
    return folder + slash + _EDITORS_PREFIX.sub("", name)


class ReviewOrder(IntEnum):
    """The kinds of file, in the order in which they are reviewed."""

    SOURCE = 0
    TEST = 1
    DOCUMENTATION = 2


@functools.cache
def review_order(path: str) -> ReviewOrder:
    """Returns whether a file is source code, a test or documentation."""
    if _TEST_FOLDER.search(path) or _TEST_AFFIX.search(PurePosixPath(path).stem):
        return ReviewOrder.TEST
    if _DOCS.search(path) and not is_code(path):
        return ReviewOrder.DOCUMENTATION
    return ReviewOrder.SOURCE


def is_documentation(path: str) -> bool:
    """Returns whether the file is prose, so that an edit to it cannot fix a fault in code."""
    return bool(_PROSE.search(path))


def subject_name(path: str) -> str:
    """Returns the name that a source file shares with its tests, such as `cart` for `test_cart.py`."""
    return _TEST_AFFIX.sub("", PurePosixPath(path).stem).casefold()
