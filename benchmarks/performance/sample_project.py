"""Generates a project in four languages and a pull request to it. The same seed gives the same files."""

import random
from collections.abc import Iterable
from dataclasses import dataclass, replace
from string import Template
from typing import NamedTuple

FOLDER = "services"  # holds every file that the pull request touches, and no other

_VERBS = "load save find build parse merge check send sync apply render create update remove count"
_NOUNS = (
    "order invoice user account token session report event batch price rule route record entry ticket shipment "
    "payment refund coupon address profile message channel schedule quota region tenant policy asset ledger"
)


class Language(NamedTuple):
    """The templates from which source files in one language are generated."""

    suffix: str
    header: str
    function_start: str
    statements: tuple[str, ...]
    bug: str  # one line
    function_end: str
    footer: str = ""


_LANGUAGES = (
    Language(
        suffix="py",
        header="import logging\n\nfrom lib.$a import $call\n\nlog = logging.getLogger(__name__)\n\n",
        function_start='\ndef $name($a, $b):\n    """Returns the $c for this $a."""\n    result = []\n',
        statements=(
            "    $c = $call($a, limit=$number)\n",
            '    if $a is None:\n        raise ValueError("no $a")\n',
            "    for item in $b.${c}s:\n        if item.$a:\n            result.append($call(item))\n",
            '    try:\n        $b.$c = $call($a)\n    except KeyError:\n        log.warning("unknown $c")\n',
        ),
        bug="    result = result[: len($a) - $number]\n",
        function_end="    return result\n\n",
    ),
    Language(
        suffix="ts",
        header='import { $call } from "../lib/$a";\nimport { logger } from "../lib/log";\n',
        function_start="\nexport async function $name($a: Row, $b: Row[]) {\n  const result = [];\n",
        statements=(
            "  $a.$c = await $call($a, { limit: $number });\n",
            '  if (!$a) {\n    throw new Error("no $a");\n  }\n',
            "  for (const item of $b) {\n    if (item.$c) {\n      result.push($call(item));\n    }\n  }\n",
            '  try {\n    await $call($b);\n  } catch (error) {\n    logger.warn("$c failed", error);\n  }\n',
        ),
        bug="  result.splice($a.length - $number);\n",
        function_end="  return result;\n}\n",
    ),
    Language(
        suffix="go",
        header='package $a\n\nimport (\n\t"context"\n\t"fmt"\n)\n',
        function_start="\nfunc $name(ctx context.Context, $a *Row, $b []Row) (result []Row, err error) {\n",
        statements=(
            "\t$a.$c, err = $call(ctx, $a, $number)\n\tif err != nil {\n\t\treturn nil, err\n\t}\n",
            '\tif $a == nil {\n\t\treturn nil, fmt.Errorf("no $a")\n\t}\n',
            "\tfor _, item := range $b {\n\t\tresult = append(result, $call(item))\n\t}\n",
            "\tdefer $call(ctx, $a.$c)\n",
        ),
        bug="\tresult = result[:len($b)-$number]\n",
        function_end="\treturn result, nil\n}\n",
    ),
    Language(
        suffix="java",
        header="package com.example.$a;\n\nimport java.util.ArrayList;\nimport java.util.List;\n\nclass Job$number {\n",
        function_start=(
            "\n    public List<Row> $name(Row $a, List<Row> $b) {\n        var result = new ArrayList<Row>();\n"
        ),
        statements=(
            '        $a.put("$c", $call($a, $number));\n',
            '        if ($a == null) {\n            throw new IllegalArgumentException("no $a");\n        }\n',
            "        for (Row item : $b) {\n            result.add($call(item));\n        }\n",
            "        synchronized (this) {\n            $call($b);\n        }\n",
        ),
        bug="        result.remove($b.size() - $number);\n",
        function_end="        return result;\n    }\n",
        footer="}\n",
    ),
)


@dataclass(frozen=True)
class SourceFile:
    """A generated source file."""

    path: str
    language: Language
    header: str
    functions: tuple[tuple[str, ...], ...]  # each as its opening and its statements
    bug: str = ""  # the line that the model will report

    @property
    def text(self) -> str:
        """The file's content."""
        bodies = ["".join(function) + self.language.function_end for function in self.functions]
        return self.header + "".join(bodies) + self.language.footer

    @property
    def bug_line(self) -> int:
        """The line number of the bug."""
        return self.text[: self.text.index(self.bug)].count("\n") + 1


class GeneratedPull(NamedTuple):
    """The files of a generated repository and of a pull request to it."""

    base: list[SourceFile]
    changed: list[SourceFile]  # as they are at the head
    old_paths: list[str]  # of the renamed ones


def texts_by_path(sources: Iterable[SourceFile]) -> dict[str, str]:
    """Returns the content of each file by its path."""
    return {source.path: source.text for source in sources}


class ProjectGenerator:
    """Generates source files whose functions call functions that were generated earlier."""

    def __init__(self, seed: int) -> None:
        self._rng = random.Random(seed)
        self._names = {language: ["create", "close"] for language in _LANGUAGES}
        self._files = self._bugs = 0

    def generate_pull(self, files: int, bugs: int, other_files: int) -> GeneratedPull:
        """Generates a pull request that modifies 60% of its files, adds 30%, and renames and modifies 10%."""
        base = [self._file("lib") for _ in range(other_files)]
        changed = []
        old_paths = []
        for number in range(files):
            source = self._file(FOLDER)
            if number % 10 not in (1, 4, 7):
                base.append(source)
                source = self.edit(source)
            if number % 10 == 9:
                old_paths.append(source.path)
                source = replace(source, path=source.path.replace(".", "_v2."))
            changed.append(source)
        for number in self._rng.sample(range(files), bugs):
            changed[number] = self._add_bug(changed[number])
        return GeneratedPull(base, changed, old_paths)

    def edit(self, source: SourceFile) -> SourceFile:
        """Returns the file with one function added and a statement rewritten in two others. Its bug is kept."""
        functions = list(source.functions)
        for index in self._rng.sample(range(len(functions)), 2):
            opening, _, *rest = functions[index]
            functions[index] = (opening, self._statement(source.language), *rest)
        functions.insert(self._rng.randrange(len(functions)), self._function(source.language))
        return replace(source, functions=tuple(functions))

    def add_line(self, source: SourceFile) -> SourceFile:
        """Returns the file with one line added to its first function."""
        line = self._fill(source.language, source.language.bug, number=self._rng.randrange(10**6, 10**7))
        return _append_line(source, 0, line)

    def _add_bug(self, source: SourceFile) -> SourceFile:
        self._bugs += 1
        bug = self._fill(source.language, source.language.bug, number=1000 + self._bugs)
        return replace(_append_line(source, self._rng.randrange(len(source.functions)), bug), bug=bug)

    def _file(self, folder: str) -> SourceFile:
        self._files += 1
        language = self._rng.choice(_LANGUAGES)
        package, name = self._rng.sample(_NOUNS.split(), 2)
        path = f"{folder}/{package}/{name}_{self._files}.{language.suffix}"
        functions = [self._function(language) for _ in range(self._rng.randint(4, 12))]
        return SourceFile(path, language, self._fill(language, language.header), tuple(functions))

    def _function(self, language: Language) -> tuple[str, ...]:
        verb = self._rng.choice(_VERBS.split())
        nouns = self._rng.sample(_NOUNS.split(), 2)
        name = verb + "".join(noun.title() for noun in nouns)
        if language.suffix == "py":
            name = "_".join([verb, *nouns])
        statements = [self._statement(language) for _ in range(self._rng.randint(2, 6))]
        self._names[language].append(name)
        return (self._fill(language, language.function_start, name=name), *statements)

    def _statement(self, language: Language) -> str:
        return self._fill(language, self._rng.choice(language.statements))

    def _fill(self, language: Language, template: str, **values: object) -> str:
        a, b, c = self._rng.sample(_NOUNS.split(), 3)
        call = self._rng.choice(self._names[language])
        number = self._rng.randrange(1, 500)
        return Template(template).substitute({"a": a, "b": b, "c": c, "call": call, "number": number} | values)


def _append_line(source: SourceFile, index: int, line: str) -> SourceFile:
    functions = list(source.functions)
    functions[index] += (line,)
    return replace(source, functions=tuple(functions))
