"""Chooses the code that calls a changed definition, and the code that reads or sets a field that the change sets."""

import itertools
import re
from collections.abc import Iterator, Sequence

from reviewer.files.paths import ReviewOrder, review_order
from reviewer.files.source.source_file import Reference, SourceFile, fold, is_compound
from reviewer.review.context.changed_names import ChangedNames, is_field
from reviewer.review.context.excerpts import Excerpt, Excerpts
from reviewer.review.context.related_files import (
    RelatedFiles,
    interleave,
    is_in_scope,
    longest_word,
    names_module,
    receiver_names,
)

_MAX_NAMES = 100
_USES_PER_NAME = 6
_USES_PER_FILE = 40
_USES_WITH_NEIGHBOURS = 3

_Use = tuple[SourceFile, int]


def find_callers(changes: Sequence[ChangedNames], related: RelatedFiles, excerpts: Excerpts) -> Iterator[Excerpt]:
    """Yields the uses of the changed definitions that are not shown yet, with every name's best use first."""
    groups = [_importers(change, related) for change in changes if change.former_module]
    wanted = interleave([(change, name) for name in change.called | change.named] for change in changes)
    for change, name in itertools.islice(wanted, _MAX_NAMES):
        uses: list[_Use] = []
        imports: list[_Use] = []
        for file in related.containing(name, change.file):
            for number, reference in _references_to(name, file, excerpts):
                if _means_changed_definition(reference, file, change, is_rare=related.is_rare(name)):
                    found = imports if number in file.import_lines else uses
                    found.append((file, number))
            if _has_enough(uses):
                break
        groups.append(uses or imports)  # An import is shown only if nothing else is.
    return _to_excerpts(groups)


def find_field_uses(changes: Sequence[ChangedNames], related: RelatedFiles, excerpts: Excerpts) -> Iterator[Excerpt]:
    """Yields the other lines that read or set the fields that the change sets."""
    groups = []
    wanted = interleave([(change, name) for name in change.fields] for change in changes)
    for change, name in itertools.islice(wanted, _MAX_NAMES):
        uses = []
        for file in related.containing(name, change.file):
            is_near = file is change.file or is_compound(name)
            is_linked = related.is_rare(name) and (is_in_scope(file, change.file.path) or _is_linked(file, change.file))
            for number, reference in _references_to(name, file, excerpts):
                is_own_field = file is not change.file and reference.receiver in ("self", "this")
                if is_own_field and not _is_linked(file, change.file):
                    continue
                is_named = bool(reference.receiver) and receiver_names(reference.receiver or "", change.file, None)
                if (is_near or is_linked or is_named) and is_field(reference, file):
                    uses.append((file, number))
            if _has_enough(uses):
                break
        groups.append(uses)
    return _to_excerpts(groups)


def _has_enough(uses: Sequence[_Use]) -> bool:
    """Returns whether so many source files use a name that no use in a further file would be shown."""
    return len({file for file, _ in uses if review_order(file.path) is ReviewOrder.SOURCE}) >= _USES_PER_NAME


def _importers(change: ChangedNames, related: RelatedFiles) -> list[_Use]:
    """Returns the lines that import a renamed or removed file by its old name."""
    name = re.compile(rf"(?<![\w-]){re.escape(change.former_module)}(?![\w-])")
    uses = []
    for file in related.containing(longest_word(change.former_module), change.file)[1:]:
        uses += [(file, number) for number in file.dependency_lines if name.search(file.lines[number - 1])]
    return uses


def _is_linked(one: SourceFile, other: SourceFile) -> bool:
    return names_module(one, other.path) or names_module(other, one.path)


def _references_to(name: str, file: SourceFile, excerpts: Excerpts) -> Iterator[tuple[int, Reference]]:
    word = re.compile(rf"\b{re.escape(name)}\b")
    own_lines = {definition.first for definition in file.by_name.get(name, ()) if not file.owner(definition)}
    numbers = (number for number, line in enumerate(file.code, 1) if name in line and word.search(line))
    unseen = (number for number in numbers if number not in own_lines and not excerpts.is_shown(file, number))
    for number in itertools.islice(unseen, _USES_PER_FILE):
        for reference in file.references(number):
            if reference.name == name:
                yield number, reference


def _means_changed_definition(reference: Reference, user: SourceFile, change: ChangedNames, *, is_rare: bool) -> bool:
    """Returns whether a reference probably means the changed definition, and not a namesake or a variable."""
    name = reference.name
    owner = change.called.get(name)
    is_imported = name in user.imported_names
    knows_file = (
        user is change.file
        or is_in_scope(user, change.file.path)
        or any(fold(known) in user.words for known in (*change.modules, owner) if known)
    )
    if reference.receiver not in (None, "self", "this", "cls", "super"):
        is_named = receiver_names(reference.receiver or "", change.file, owner)
        return is_named or is_compound(name) or (is_rare and knows_file)
    if reference.receiver and user is not change.file and not is_compound(name):  # Only a subclass inherits it.
        return owner is not None and fold(owner) in user.words
    if user is not change.file and name in user.by_name and not (owner and knows_file):
        return False  # It has a namesake of its own.
    is_variable = not (reference.is_call or reference.receiver or is_imported or is_compound(name))
    if name in change.called and (is_variable or (name[0].isupper() and not reference.is_call and not is_imported)):
        return False
    return knows_file or is_imported or is_compound(name)


def _to_excerpts(groups: Sequence[Sequence[_Use]]) -> Iterator[Excerpt]:
    """Yields each use with the first line of its function, and then the lines around the first few."""
    best = [_spread(uses)[:_USES_PER_NAME] for uses in groups]
    for file, number in interleave(best):
        definition = file.definition_at(number)
        is_in_function = definition and definition.kind == "function"
        yield Excerpt(file, [definition.first if definition and is_in_function else number, number])
    for file, number in interleave(uses[:_USES_WITH_NEIGHBOURS] for uses in best):
        definition = file.definition_at(number)
        if definition and definition.first < number and review_order(file.path) is ReviewOrder.SOURCE:
            yield Excerpt(file, range(max(number - 2, definition.first), min(number + 3, definition.last) + 1))


def _spread(uses: Sequence[_Use]) -> list[_Use]:
    """Orders uses so that each file has one before any has two. Tests come last, with two uses at most."""
    by_file: dict[SourceFile, list[_Use]] = {}
    for use in dict.fromkeys(uses):
        by_file.setdefault(use[0], []).append(use)
    spread = list(interleave(by_file.values()))
    in_tests = [use for use in spread if review_order(use[0].path) is not ReviewOrder.SOURCE]
    return [use for use in spread if review_order(use[0].path) is ReviewOrder.SOURCE] + in_tests[:2]
