"""Loads the cases that a benchmark runs, from a corpus file or from Martian's Code Review Bench."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from benchmarks import corpus
from benchmarks.corpus import Case, CaseError, Label

_MARTIAN = json.loads(Path(__file__).with_name("martian.json").read_text(encoding="utf-8"))
MARTIAN_IDS = frozenset(entry["id"] for entry in _MARTIAN["cases"])


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the `--mirror` and `--only` flags."""
    parser.add_argument("--mirror", type=Path, metavar="DIR", help="read DIR/OWNER+NAME/repo, not GitHub")
    parser.add_argument(
        "--only", action="append", default=[], metavar="NAME", help="a case id or a source (repeatable)"
    )


def load_cases(parser: argparse.ArgumentParser, corpus_file: Path | None, mirror: Path | None) -> list[Case]:
    """Returns the cases of the corpus file, or Martian's if there is none. Exits with a usage error on failure."""
    try:
        if corpus_file:
            return corpus.read(corpus_file)
        return load_martian_cases(mirror)
    except (OSError, ValueError) as error:
        parser.error(str(error))


def filter_cases(parser: argparse.ArgumentParser, args: argparse.Namespace, cases: Sequence[Case]) -> list[Case]:
    """Returns the cases that `--only` names. Exits with a usage error if a name matches nothing."""
    wanted = set(args.only)
    if not wanted:
        return list(cases)
    chosen = []
    unknown = set(wanted)
    for case in cases:
        if names := wanted & {case.id, case.source}:
            chosen.append(case)
            unknown -= names
    if unknown:
        parser.error(f"no such case or source: {', '.join(sorted(unknown))}")
    return chosen


def load_martian_cases(mirror: Path | None) -> list[Case]:
    """Returns the default cases. Their labels are downloaded, because the project does not keep a copy."""
    paths = sorted({entry["labels_file"] for entry in _MARTIAN["cases"]})
    try:
        files = corpus.read_files(_MARTIAN["repo"], _MARTIAN["commit"], paths, mirror)
    except CaseError as error:
        raise ValueError(f"The labels could not be read from {_MARTIAN['repo']}: {error}") from None
    labels = {}
    for text in files.values():
        for pull in json.loads(text):
            # Where Martian reviewed a copy of the change, `url` is the copy's.
            upstream = pull.get("original_url") or pull["url"]
            labels[upstream] = [Label(text=comment["comment"].strip()) for comment in pull["comments"]]
    return [Case(**entry, source="martian", labels=labels[entry["upstream"]]) for entry in _MARTIAN["cases"]]
