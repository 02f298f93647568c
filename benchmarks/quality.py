"""Reviews labelled pull requests, has a judge model match findings to labels, and prints precision, recall and F1.

Without a CORPUS file it runs 13 cases of Martian's Code Review Bench. With --history it builds the cases from a
repository's own commits. Any other flag goes to `codex-review diff`. Exits with 1 if a case failed.
Run the same command again to resume.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import reviewer
from benchmarks import corpus, history, selection
from benchmarks.corpus import Case, CaseError
from benchmarks.scoring import matching
from benchmarks.scoring.history_report import format_history
from benchmarks.scoring.report import ScoredCase, format_opening, format_scores
from benchmarks.scoring.run_folder import Json, RunFolder
from benchmarks.scoring.scores import Counts, count_matches
from benchmarks.tables import table
from reviewer.cli.arguments.parser import build_parser
from reviewer.cli.arguments.shared import parse_positive_int
from reviewer.cli.session import CommandSession
from reviewer.config.settings import EngineName, Settings, read_settings
from reviewer.engines.choose import make_engine, make_engines
from reviewer.engines.protocol import Engine
from reviewer.report.escape import escape_inline
from reviewer.support.errors import ReviewError, UsageError

_ROOT = Path(__file__).parents[1]
_PROGRAM = str(Path(sys.executable).with_name("codex-review"))
_UNSUPPORTED_FLAGS = ("range", "base", "paths", "staged", "fail_on", "json_path", "sarif_path")
# The time limit may be raised to finish a case: it changes no review that ends in time.
_NOT_RECORDED = {"openai_api_key", "verify_api_key", "github_token", "timeout_minutes", "verbose"}


def review_case(case: Case, flags: Sequence[str], mirror: Path | None) -> Json:
    """Runs `codex-review diff` on a case and returns its JSON result."""
    with tempfile.TemporaryDirectory() as folder:
        base, head, absent = corpus.rebuild(case, Path(folder), mirror)
        command = [_PROGRAM, "diff", f"{base}..{head}", *flags, "--format", "json"]
        process = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    try:
        return json.loads(process.stdout) | {"absent": absent}
    except ValueError:
        raise CaseError(f"codex-review exited with {process.returncode}: {process.stderr.strip()[-300:]}") from None


def estimate_cost(cases: Sequence[Case], flags: Sequence[str], mirror: Path | None) -> str:
    """Returns a table of the cases, with the size and the price of each one's first requests. It calls no model."""
    rows = []
    estimates = []
    for case in cases:
        title = escape_inline(case.title).replace("|", "\\|")
        try:
            result = review_case(case, [*flags, "--dry-run"], mirror)
            check_review(result)
        except CaseError as error:
            rows.append((case.id, case.source, title, "", f"cannot be reviewed: {error}"))
            continue
        estimates.append(result["estimate"])
        rows.append((case.id, case.source, title, f"{estimates[-1]['input_tokens']:,}", _format_price(estimates[-1:])))
    tokens = sum(estimate["input_tokens"] for estimate in estimates)
    return (
        f"{table(('case', 'source', 'title', 'input tokens', 'cost'), rows)}\n"
        f"The {len(estimates)} cases start with about {tokens:,} input tokens ({_format_price(estimates)}). "
        "The model's answers, its look-ups, the judge and the matching are billed in addition.\n"
    )


def _format_price(estimates: Sequence[Json]) -> str:
    costs = [estimate["cost_usd"] for estimate in estimates]
    return "price unknown" if None in costs else f"${sum(costs):.2f}"


def check_review(result: Json) -> None:
    """Raises `CaseError` if the review failed. A review that skipped every file is scored, and misses all labels."""
    if result["error"]:
        raise CaseError(f"the review is {result['status']} ({result['error']}): {result['message']}")


def score_case(
    case: Case, flags: Sequence[str], mirror: Path | None, judge: Engine, run_folder: RunFolder
) -> ScoredCase:
    """Reviews a case and matches its findings to its labels, reusing any saved answers."""
    result = run_folder.load_or_compute(case.id, "review", lambda: review_case(case, flags, mirror), check_review)
    findings = matching.all_findings(result)
    # The name includes a digest of the findings, so a repeated review never reuses an earlier review's pairs.
    step = f"judge-{_digest(json.dumps(findings).encode())}"
    judged = run_folder.load_or_compute(
        case.id, step, lambda: matching.ask_judge(judge, case, findings), matching.parse_pairs
    )
    pairs = matching.parse_pairs(judged)

    def counts(chosen: Sequence[Json]) -> Counts:
        own_pairs = [pair for pair in pairs if findings[pair[0] - 1] in chosen]
        return Counts(count_matches(own_pairs), len(chosen), len(case.labels))

    comments = [finding for finding in result["findings"] if not finding["minor"]]
    return ScoredCase(case, counts(comments), counts(result["findings"]), counts(findings), result, judged)


def review_settings(flags: Sequence[str]) -> Settings:
    """Returns the settings, including the API key, that `codex-review diff` would use with these flags."""
    args = build_parser().parse_args(["diff", *flags])
    for name in _UNSUPPORTED_FLAGS:
        if getattr(args, name, None):
            raise ValueError(f"{name.replace('_', '-')} cannot be used with a corpus")
    return CommandSession(args, Path()).settings


def judge_settings(args: argparse.Namespace, reviewer_config: Settings) -> Settings:
    """Returns the judge's settings, which default to the reviewer's. An API key is sent only to its own server."""
    engine = args.judge_engine or reviewer_config.engine
    defaults = reviewer_config
    if engine != reviewer_config.engine:
        defaults = review_settings([])
    key = os.environ.get("JUDGE_API_KEY")
    if not key and not args.judge_base_url:
        key = defaults.openai_api_key.get_secret_value()
    settings, error = read_settings({
        "engine": engine, "model": args.judge_model or defaults.model, "effort": args.judge_effort,
        "base_url": args.judge_base_url or defaults.base_url, "openai_api_key": key,
    })  # fmt: skip
    if error:
        raise ValueError(f"For the judge: {error.cause}")
    return settings


def describe_run(cases: Sequence[Case], reviewer_config: Settings, judge_config: Settings) -> Json:
    """Returns everything that must stay the same for an interrupted run to be resumed."""
    code = sorted(file for file in Path(reviewer.__file__).parent.rglob("*") if file.suffix in (".py", ".md"))
    description = reviewer_config.model_dump(mode="json", exclude=_NOT_RECORDED)
    for name in ("engine", "model", "effort", "base_url"):
        description[f"judge_{name}"] = getattr(judge_config, name)
    description["corpus"] = _digest("".join(case.model_dump_json() for case in cases).encode())
    description["judge_prompt"] = _digest(matching.PROMPT.encode())
    description["reviewer_code"] = _digest(b"".join(file.read_bytes() for file in code))
    return description


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _build_parser() -> argparse.ArgumentParser:
    usage = "%(prog)s [CORPUS | --history REPO] [FLAG ...]"
    parser = argparse.ArgumentParser(prog="scripts/quality", usage=usage, description=__doc__, allow_abbrev=False)
    parser.add_argument("--history", type=Path, metavar="REPO", help="take the cases from this local repository")
    parser.add_argument(
        "--max-bugs", type=parse_positive_int, default=20, metavar="N", help="for --history (default: 20)"
    )
    parser.add_argument("--dry-run", action="store_true", help="list the cases and their likely cost; needs no key")
    selection.add_flags(parser)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="where to save the raw answers (default: in .tools/quality)"
    )
    parser.add_argument("--judge-engine", choices=get_args(EngineName), help="default: the reviewer's")
    parser.add_argument("--judge-model", metavar="MODEL", help="default: the reviewer's, on the same engine")
    parser.add_argument("--judge-base-url", metavar="URL", help="its key is JUDGE_API_KEY")
    parser.add_argument("--judge-effort", metavar="EFFORT", help="default: the engine's")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="for the intervals (default: 0)")
    return parser


def _advice(error: ReviewError) -> str:
    if error.kind != "missing_key":
        return error.advice
    return "Set OPENAI_API_KEY (for --base-url, CODEX_REVIEW_API_KEY; for --judge-base-url, JUDGE_API_KEY)."


def main() -> int:
    """Runs the benchmark, prints its report and returns the exit code."""
    parser = _build_parser()
    args, flags = parser.parse_known_args()
    # As an argument of the parser, the corpus file would take the value of the first flag that is meant for `diff`.
    corpus_file = None
    if flags and not flags[0].startswith("-"):
        corpus_file = Path(flags.pop(0))
    if corpus_file and args.history:
        parser.error("give either a corpus file or --history")
    try:
        reviewer_config = review_settings(flags)
        if args.history:
            all_cases = history.build_cases(args.history, args.max_bugs)
        else:
            all_cases = selection.load_cases(parser, corpus_file, args.mirror)
        cases = selection.filter_cases(parser, args, all_cases)
        flags += ["--engine", reviewer_config.engine]
        if args.dry_run:
            print(estimate_cost(cases, flags, args.mirror), end="")
            return 0
        judge_config = judge_settings(args, reviewer_config)
        finder = make_engines(reviewer_config).finder
        judge = make_engine(judge_config.engine, judge_config.model, judge_config)
        description = describe_run(all_cases, reviewer_config, judge_config)
        run_folder = RunFolder(
            args.out or _ROOT / ".tools/quality" / _digest(json.dumps(description).encode()), description
        )
    except ReviewError as error:
        parser.error(f"{error.cause} {_advice(error)}")
    except (OSError, UsageError, ValueError) as error:
        parser.error(str(error))
    print(f"The answers and the report go to {run_folder.folder}.", file=sys.stderr)
    scored = []
    failed = []
    for number, case in enumerate(cases, 1):
        print(f"[{number}/{len(cases)}] {case.id}", file=sys.stderr)
        try:
            scored.append(score_case(case, flags, args.mirror, judge, run_folder))
        except CaseError as error:
            print(f"  failed: {error}", file=sys.stderr)
            failed.append((case, str(error)))
    models = f"Reviewer: {finder.name}, {finder.model}. Matched by: {judge.name}, {judge.model}."
    blocks = format_opening(scored, failed, models)
    if scored and args.history:
        blocks += format_history(scored)
    elif scored:
        blocks += format_scores(scored, failed, reviewer_config.verify, args.seed)
    text = "\n".join(blocks)
    (run_folder.folder / "report.md").write_text(text, encoding="utf-8")
    print(text, end="")
    return int(bool(failed))


if __name__ == "__main__":
    try:
        raise SystemExit(main())
    except KeyboardInterrupt:
        raise SystemExit("Stopped. Run the same command again to resume.") from None
