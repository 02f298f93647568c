"""Tells which names the changed lines of a file use, define and set."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from reviewer.domain.change import FileChange
from reviewer.files.source.languages import language_family
from reviewer.files.source.source_file import Reference, SourceFile, is_compound, module_name

_MAX_LINES = 400  # The names of more changed lines than this would not fit in a request.
_CONSTRUCTORS = ("__init__", "constructor", "initialize", "__construct")
_LITERAL_KEY = re.compile(r"(?:^|[{,])\s*(\w+):(?!:)")  # as in `Job{maxRetries: 3}`
_NOT_CALLED_BY_NAME = re.compile(r"__|(?:main|init|default)$")


@dataclass
class ChangedNames:
    """The names in one file's changed lines. They keep the order of the lines."""

    file: SourceFile
    used: list[Reference] = field(default_factory=list)
    # A changed constructor is listed under its type's name. A renamed file lists its unchanged functions too.
    called: dict[str, str | None] = field(default_factory=dict)  # changed functions, with their type if known
    named: dict[str, str | None] = field(default_factory=dict)  # changed constants and removed types
    fields: dict[str, str | None] = field(default_factory=dict)  # the fields that the lines define or set
    modules: set[str] = field(default_factory=set)  # the file's names as a module, before and after
    former_module: str = ""  # its old name as a module, if it was renamed or removed

    def set_used(self, numbers: Iterable[int]) -> None:
        """Records the names that these lines of the file use."""
        used: dict[Reference, None] = {}
        for number in sorted(numbers)[:_MAX_LINES]:
            if 0 < number <= len(self.file.code) and number not in self.file.import_lines:
                for reference in self.file.references(number):
                    is_variable_being_set = reference.is_assigned and reference.receiver is None
                    if len(reference.name) > 2 and not is_variable_being_set:
                        used[reference] = None
        self.used = list(used)

    def add_changed(self, version: SourceFile, numbers: Sequence[int]) -> None:
        """Records the definitions that contain these lines of the old or new version, and the fields that they set."""
        seen = set()
        literal_keys = []
        for number in numbers[:_MAX_LINES]:
            if number > len(version.code) or not version.code[number - 1].strip():
                continue
            definition = version.definition_at(number)
            if definition and definition not in seen:
                seen.add(definition)
                if definition.name in _CONSTRUCTORS:
                    self.called[version.owner(definition) or definition.name] = None
                elif definition.kind == "function" and not _NOT_CALLED_BY_NAME.match(definition.name):
                    self.called[definition.name] = version.owner(definition)
                elif definition.kind == "field":
                    self.fields[definition.name] = version.owner(definition)
                # The uses of a type say little about a change to it, unless the type is gone.
                elif definition.kind == "constant" or definition.name not in self.file.by_name:
                    self.named[definition.name] = None
            for reference in version.references(number):
                if reference.is_assigned and len(reference.name) > 1 and is_field(reference, version):
                    self.fields.setdefault(reference.name, None)
            if language_family(version.path) in ("js", "go", "rs", "swift"):
                literal_keys += _LITERAL_KEY.findall(version.code[number - 1][:400])
        for name in literal_keys:
            if is_compound(name):
                self.fields.setdefault(name, None)


def find_changed_names(diff: FileChange, removed: Sequence[int], *, new: SourceFile, old: SourceFile) -> ChangedNames:
    """Returns the names in a file's diff. `old` is the file before the diff, and `removed` numbers lines in it."""
    names = ChangedNames(new, modules={module_name(diff.path), module_name(diff.old_path)})
    added = [line.new for line in diff.lines if line.mark == "+" and line.new]
    names.set_used(added)
    if diff.status != "added":  # Nothing outside the change can use a new file yet.
        names.add_changed(new, added)
    names.add_changed(old, removed)
    if diff.status in ("renamed", "removed"):  # Whatever imports the file by its old name is affected.
        names.former_module = module_name(diff.old_path)
        for definition in new.definitions:
            if definition.kind == "function" and not _NOT_CALLED_BY_NAME.match(definition.name):
                names.called.setdefault(definition.name, None)
    return names


def restore_old_lines(diff: FileChange, new_lines: Sequence[str]) -> tuple[list[str], list[int]]:
    """Undoes a diff. Returns the file's lines before it, and the numbers of the removed ones among them.

    `line.old` is not used: in the diff of a push, some removed lines have their line number in the base branch.
    """
    old_lines: list[str] = []
    removed = []
    position = 0  # how many of the new lines have been passed
    for hunk in diff.hunks:
        start = next((line.new - 1 for line in hunk.lines if line.new), position)
        old_lines += new_lines[position:start]
        position = start
        for line in hunk.lines:
            if line.mark != "+":
                old_lines.append(line.text)
            if line.mark == "-":
                removed.append(len(old_lines))
            position = line.new or position
    return [*old_lines, *new_lines[position:]], removed


def is_field(reference: Reference, file: SourceFile) -> bool:
    """Returns whether the name is a member, or may be one that the language lets a method use without `this`."""
    if reference.receiver is not None:
        return True
    kinds = [definition.kind for definition in file.by_name.get(reference.name, ())]
    return reference.name.endswith("_") or ("field" in kinds and file.path.endswith((".java", ".cs", ".h", ".hpp")))
