"""Checks that findings with a wrong line number are posted on the right line, on real pull requests.

The action runs against a fake GitHub and a fake model. Exits with 1 if a case fails, a finding is lost, a finding on a
unique line is misplaced, or a labelled line is not sent to the model.
"""

import argparse
import contextlib
import io
import json
import random
import re
import statistics
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks import corpus, planted_findings, selection
from benchmarks.corpus import Case, CaseError
from benchmarks.planted_findings import DiffLine, PlantedFinding
from benchmarks.tables import bullets, table
from tests.support.fakes import World, message
from tests.support.fakes.wire import Call

INLINE = "on its line, inline"
SUMMARY = "on its line, in the summary"
ELSEWHERE = "elsewhere"
LOST = "lost"
PLACEMENTS = (INLINE, SUMMARY, ELSEWHERE, LOST)
_TITLE = re.compile(r"Planted (\d+)")
_LOCATION = re.compile(r"`(.+?)(?::(\d+))?`")
Location = tuple[str, str, int]


@dataclass
class Totals:
    """The counts for all cases that have been measured."""

    # The key is (the line is unique, its diff mark, its placement).
    placements: Counter[tuple[bool, str, str]] = field(default_factory=Counter)
    labelled: Counter[str] = field(default_factory=Counter)
    tokens: list[int] = field(default_factory=list)
    absent: list[int] = field(default_factory=list)
    left_out: int = 0
    misses: list[str] = field(default_factory=list)


def lines_in_request(call: Call) -> set[tuple[str, str]]:
    """Returns each line of a model request, with the path of the file that it is listed under."""
    path = ""
    found = set()
    for line in call.text.split("\n"):
        if heading := re.match(r"File: (.+) \((?:added|modified|removed|renamed from )", line):
            path = heading[1]
        found.add((path, line.rstrip()))
    return found


def answer_request(call: Call, planted: list[PlantedFinding]) -> dict[str, Any] | None:
    """Answers as the model would: it reports a planted finding only if the request contains its line."""
    if call.kind != "find":
        return None
    lines = lines_in_request(call)
    findings = []
    for number, (diff_line, _, wrong_number) in enumerate(planted):
        if (diff_line.path, diff_line.numbered) in lines:
            finding = {
                "path": diff_line.path,
                "line": wrong_number,
                "quote": diff_line.text,
                "title": f"Planted {number}",
            }
            findings.append(
                finding | {"body": "It is wrong.", "severity": "high", "category": "bug", "suggestion": None}
            )
    return {"output": [message(json.dumps({"summary": "A change.", "findings": findings}))]}


def posted_locations(world: World) -> dict[int, tuple[str, Location]]:
    """Returns how and where each planted finding was posted, by its number."""
    found = {}
    for review in world.reviews:
        for entry in review["body"].split("\n"):
            title = _TITLE.search(entry)
            location = _LOCATION.search(entry)
            if entry.startswith("- ") and title and location:
                side = "LEFT" if "removed code" in entry else "RIGHT"
                found[int(title[1])] = SUMMARY, (location[1], side, int(location[2] or 0))
    for comment in world.inline:
        if title := _TITLE.search(comment["body"]):
            found[int(title[1])] = INLINE, (comment["path"], comment["side"], comment["line"])
    return found


def measure(case: Case, args: argparse.Namespace, totals: Totals) -> None:
    """Reviews one case with planted findings and adds the results to `totals`."""
    with tempfile.TemporaryDirectory() as root, World(Path(root)) as world:
        commits = corpus.rebuild(case, world.repo.path, args.mirror)
        world.github.title = case.title
        world.github.opened = True
        planted = list(planted_findings.choose_findings(world.github, random.Random(f"{args.seed} {case.id}")))
        world.model.script = lambda call: answer_request(call, planted)
        with contextlib.redirect_stdout(io.StringIO()):  # the test helper prints each log
            run = world.action(json_path="result.json", max_comments=args.max_comments)
        if run.outcome != ("reviewed", None) or "patches alone" in world.posted:
            raise CaseError(f"{run.outcome}: {run.log[-300:]}")
        result = json.loads(next(Path(root).glob("*/workspace/result.json")).read_text())
        left_out = {file["path"] for file in result["not_read"]}
        diff = []
        sent = set()
        characters = 0
        for file in world.github.files():
            diff += planted_findings.parse_patch(file["filename"], file.get("patch", ""))
        for call in world.model.calls:
            if call.kind == "find":
                sent |= lines_in_request(call)
                characters += len(call.text)
        count_placements(case, planted, posted_locations(world), left_out, totals)
        count_labels(case, diff, sent, left_out, totals)
        totals.tokens.append(characters // 4)
        totals.absent.append(len(commits.absent))


def count_placements(
    case: Case,
    planted: list[PlantedFinding],
    posted: dict[int, tuple[str, Location]],
    left_out: set[str],
    totals: Totals,
) -> None:
    """Counts the planted findings that were posted on their line, posted elsewhere, or lost."""
    for number, (diff_line, unique, wrong_number) in enumerate(planted):
        if diff_line.path in left_out:
            totals.left_out += 1
            continue
        placement, location = posted.get(number, (LOST, diff_line.location))
        path, side, line = diff_line.location
        description = f"{case.id}: {path} {side} {line} `{diff_line.text.strip()[:50]}`, given as {wrong_number}"
        if placement == LOST:
            totals.misses.append(f"{description}: lost")
        elif location != diff_line.location:
            placement = ELSEWHERE
            totals.misses.append(f"{description}: posted on {location[1]} {location[2]}")
        totals.placements[unique, diff_line.mark, placement] += 1


def count_labels(
    case: Case, diff: list[DiffLine], sent: set[tuple[str, str]], left_out: set[str], totals: Totals
) -> None:
    """Counts the labelled lines that were and were not sent to the model."""
    in_diff = {}
    for diff_line in diff:
        if diff_line.mark != "+":
            in_diff[diff_line.path, "left", diff_line.old_number] = diff_line
        if diff_line.mark != "-":
            in_diff[diff_line.path, "right", diff_line.new_number] = diff_line
    for path, side, line in sorted(labelled_lines(case)):
        if (path, side, line) not in in_diff:
            totals.labelled["outside"] += 1
        elif path in left_out:
            totals.labelled["left out"] += 1
        elif (path, in_diff[path, side, line].numbered) in sent:
            totals.labelled["sent"] += 1
        else:
            totals.labelled["not sent"] += 1
            totals.misses.append(f"{case.id}: the labelled line {path}:{line} was not sent")


def labelled_lines(case: Case) -> set[Location]:
    """Returns the location of every line that one of the case's labels covers."""
    lines = set()
    for label in case.labels:
        if label.path and label.line_from:
            for line in range(label.line_from, (label.line_to or label.line_from) + 1):
                lines.add((label.path, label.side or "right", line))
    return lines


def format_report(totals: Totals) -> str:
    """Formats the totals as Markdown."""
    rows = []
    for unique, name in ((True, "unique, number off by 5 to 200"), (False, "repeated, number off by 1 or 2")):
        for mark, change in (("+", "added"), ("-", "removed")):
            counts = [totals.placements[unique, mark, placement] for placement in PLACEMENTS]
            rows.append((f"{name}, {change}", sum(counts), *counts))
    lines = totals.labelled
    in_diff = totals.labelled["sent"] + totals.labelled["not sent"]
    incomplete_cases = sum(count > 0 for count in totals.absent)
    return "\n".join([
        table(("line", "planted", *PLACEMENTS), rows),
        f"- {len(totals.tokens)} pull requests. {totals.left_out} more findings were in files that are not reviewable.",
        f"- {lines['sent']} of the {in_diff} labelled lines in a reviewable file's diff reached the model with their "
        f"number. {lines['outside']} more lie outside the diff, and {lines['left out']} in files not reviewable.",
        f"- Tokens per pull request: median {statistics.median(totals.tokens):,.0f}, maximum {max(totals.tokens):,}. "
        "They are the characters of instructions and input divided by four, without tool calls and verification.",
        f"- In {incomplete_cases} cases the mirror lacked unchanged files, {sum(totals.absent)} in all. "
        "They were left out of both commits.",
    ])  # fmt: skip


def main() -> int:
    """Runs the benchmark, prints its report and returns the exit code."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.placement", description=__doc__)
    parser.add_argument("corpus", nargs="?", type=Path, help="a corpus file (default: the 13 Martian cases)")
    selection.add_flags(parser)
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="for the choice of lines (default: 0)")
    parser.add_argument(
        "--max-comments", type=int, default=1000, metavar="N", help="the action's input (default: 1000)"
    )
    parser.add_argument("--misses", action="store_true", help="list each miss")
    args = parser.parse_args()
    totals = Totals()
    failed = []
    for case in selection.filter_cases(parser, args, selection.load_cases(parser, args.corpus, args.mirror)):
        print(case.id, file=sys.stderr)
        try:
            measure(case, args, totals)
        except CaseError as error:
            failed.append(f"**Failed:** {case.id}: {error}")
    if not totals.tokens:
        print("No case was measured.", bullets(failed), sep="\n", end="")
        return 1
    print(format_report(totals), bullets(failed), sep="\n", end="")
    if args.misses:
        print(bullets(totals.misses), end="")
    wrong = any(placement == LOST or (unique and placement == ELSEWHERE) for unique, _, placement in totals.placements)
    return int(bool(failed or wrong or totals.labelled["not sent"]))


if __name__ == "__main__":
    raise SystemExit(main())
