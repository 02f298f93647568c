"""Chooses the definitions of the functions, constants and types that some lines use."""

import itertools
from collections.abc import Iterator, Sequence

from reviewer.files.paths import ReviewOrder, review_order
from reviewer.files.source.languages import language_family
from reviewer.files.source.source_file import Definition, Reference, SourceFile, fold, is_compound
from reviewer.review.context.changed_names import ChangedNames
from reviewer.review.context.excerpts import Excerpt
from reviewer.review.context.related_files import (
    RelatedFiles,
    interleave,
    is_in_scope,
    may_have_definition,
    names_module,
    receiver_names,
)

_MAX_REFERENCES = 600
_MAX_NAMESAKES = 2  # With more, the name alone does not say which is meant.
_FIRST_LINES = 14
_MAX_LINES = {"function": 60, "constant": 20, "type": 20, "field": 3}


def find_used_definitions(changes: Sequence[ChangedNames], related: RelatedFiles) -> Iterator[Excerpt]:
    """Yields the definitions in order of importance: the start of each, and then the rest of the longer ones."""
    found: dict[tuple[SourceFile, Definition], bool] = {}  # True if only tests use it
    uses = interleave([(reference, change.file) for reference in change.used] for change in changes)
    for reference, user in itertools.islice(uses, _MAX_REFERENCES):
        for match in _resolve(reference, user, related):
            found[match] = found.get(match, True) and review_order(user.path) is not ReviewOrder.SOURCE
    ranked = sorted(found, key=lambda match: (found[match], match[1].kind in ("type", "field")))
    for is_for_tests, group in itertools.groupby(ranked, key=found.__getitem__):
        matches = list(group)
        for file, definition in matches:
            yield _excerpt(file, definition, _FIRST_LINES)
        for file, definition in matches:
            if not is_for_tests:
                yield _excerpt(file, definition, _MAX_LINES[definition.kind])


def _excerpt(file: SourceFile, definition: Definition, max_lines: int) -> Excerpt:
    numbers = file.lines_with_comment(definition)
    last = min(definition.last, definition.first + min(max_lines, _MAX_LINES[definition.kind]) - 1)
    return Excerpt(file, range(numbers.start, last + 1))


def _resolve(reference: Reference, user: SourceFile, related: RelatedFiles) -> list[tuple[SourceFile, Definition]]:
    """Returns the definitions that a name most likely means, or none if that is not clear."""
    files = [user]
    if may_have_definition(reference, user):
        files = related.containing(reference.name, user)
    by_strength: dict[int, list[tuple[SourceFile, Definition]]] = {}
    for file in files:
        if review_order(file.path) > review_order(user.path):  # Source code does not call its tests.
            continue
        for definition in file.by_name.get(reference.name, ()):
            if strength := _link_strength(reference, user, file, definition):
                by_strength.setdefault(strength, []).append((file, definition))
    best = by_strength[max(by_strength)] if by_strength else []
    if len({file for file, _ in best}) > _MAX_NAMESAKES:
        return []
    return best[:_MAX_NAMESAKES]


def _link_strength(reference: Reference, user: SourceFile, file: SourceFile, definition: Definition) -> int:
    """Rates the evidence that a reference means this definition, from 0 for none to 3."""
    owner = file.owner(definition)
    is_constant = reference.name.isupper()
    if definition.kind == "field" and (reference.is_call or not (is_constant or file is user)):
        return 0
    if reference.receiver in (None, "self", "this", "cls", "super"):
        is_variable = reference.receiver is None and not reference.is_call and language_family(file.path) != "rb"
        if is_variable and owner and definition.kind == "function":
            return 0
        if file is user:
            return 3
        if is_in_scope(user, file.path) or reference.name in user.imported_names:
            return 2 + names_module(user, file.path)
        if not (reference.is_call or definition.kind == "type" or is_constant):
            return 0
        if names_module(user, file.path):
            return 2
    elif receiver_names(reference.receiver, file, owner):
        return 3
    elif definition.kind != "function" and not is_constant:
        return 0
    elif fold(reference.receiver) in user.import_words and user.path.endswith(".go"):
        return 0  # It is in another package.
    elif is_compound(reference.name) and (file is user or names_module(user, file.path)):
        return 2
    return int(is_compound(reference.name))
