"""The review itself: read, place, judge."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from reviewer.change.diff import Change, NotRead
from reviewer.engines.choose import Engines
from reviewer.engines.protocol import Request
from reviewer.errors import ReviewError, redact
from reviewer.phrasing import clip, count
from reviewer.retry import Deadline
from reviewer.review.budget import BYTES_PER_TOKEN, Budget
from reviewer.review.findings import new_findings
from reviewer.review.judge import Verdict, judge
from reviewer.review.parts import PART_BYTES, Part, plan_parts
from reviewer.review.placement import Locator
from reviewer.review.reading import read_parts
from reviewer.review.requests import Briefing
from reviewer.review.result import Finding, Review, State, by_severity
from reviewer.settings import Settings, at_least


@dataclass(frozen=True)
class Reviewer:
    settings: Settings
    engines: Callable[[], Engines]  # called only when a model is needed
    deadline: Deadline
    progress: Callable[[str], None]

    def review(
        self, change: Change, earlier: Sequence[Finding] = (), unchanged: Collection[str] = (),
        recheck: Collection[str] = (),
    ) -> Review:  # fmt: skip
        """`unchanged` names the files that were read before; `recheck` the earlier findings that may no longer hold."""
        locator = Locator(change)
        raised_at = {finding.id: finding.anchor.line for finding in earlier}
        earlier = [replace(finding, anchor=locator.follow(finding.anchor), commit=change.head) for finding in earlier]
        review = Review("reviewed", head=change.head, merge_base=change.merge_base, earlier=list(earlier))
        review.unchanged = [file.path for file in change.files if file.path in unchanged]
        review.old_paths = {new: old for old, new in change.renames.items()}
        review.not_read, review.notes = list(change.not_read), list(change.notes)
        briefing, parts = _plan(change, self.settings, earlier, unchanged)
        budget = Budget(self.settings.token_budget, self.deadline)
        errors = []
        if parts:
            finder = self.engines().finder
            review.model = finder.model
            self.progress(f"Reading {count(len(change.files) - len(review.unchanged), 'file')}")
            reading = read_parts(parts, briefing, finder, budget, self.progress)
            errors = list(reading.unread.values())
            review.read = [f.path for f in change.files if f.path not in unchanged and f.path not in reading.unread]
            review.not_read += [NotRead(path, error.cause, error.kind) for path, error in reading.unread.items()]
            summary = next((answer.summary for answer in reading.answers if answer.summary.strip()), "")
            review.summary = clip(redact(summary, self.settings.secrets).strip(), 1500)
            found = new_findings(reading.answers, earlier, locator, change.head, self.settings.secrets)
            review.new = by_severity([f for f in found if at_least(f.severity, self.settings.min_severity)])
            if hidden := len(found) - len(review.new):
                review.notes.append(f"{hidden} below `min_severity` not shown.")
        if review.unread:
            review.error = _main_error(errors, review.unread)
            review.status = "incomplete" if parts and reading.answers else "failed"
        elif not change.files:
            review.status = "skipped"
            review.notes.append("There are no changed lines to review.")
        doubted = [finding for finding in earlier if finding.id in recheck]
        doubted += review.new if self.settings.verify else []
        if doubted and review.status != "failed":
            self.progress(f"Checking {count(len(doubted), 'finding')}")
            verdicts, failure = judge(doubted, raised_at, briefing, locator, self.engines().judge, budget)
            self._apply(review, verdicts, {finding.id for finding in doubted}, failure)
        review.usage = budget.usage
        return review

    def _apply(
        self, review: Review, verdicts: dict[str, Verdict], asked: set[str], failure: ReviewError | None
    ) -> None:
        """Only an explicit `refuted` drops or closes a finding."""

        def reason(finding: Finding) -> str:
            return clip(" ".join(redact(verdicts[finding.id].reason, self.settings.secrets).split()), 300)

        refuted = {id_ for id_, verdict in verdicts.items() if verdict.verdict == "refuted"}
        review.refuted = [replace(finding, reason=reason(finding)) for finding in review.new if finding.id in refuted]
        review.new = [
            replace(finding, verified=finding.id in verdicts if finding.id in asked else None)
            for finding in review.new
            if finding.id not in refuted
        ]
        for index, finding in enumerate(review.earlier):
            if finding.id in verdicts:
                state: State = "fixed" if finding.id in refuted else "open"
                review.earlier[index] = replace(finding, state=state, reason=reason(finding), by="", verified=True)
            elif finding.id in asked:
                review.earlier[index] = replace(finding, verified=False)
        if missing := len(asked - verdicts.keys()):
            review.notes.append(f"{missing} unverified. {failure.cause if failure else 'The judge gave no verdict.'}")


def first_requests(change: Change, settings: Settings) -> list[Request]:
    """What a first review would send, before any tool call or verification."""
    briefing, parts = _plan(change, settings, (), ())
    return [briefing.find(part) for part in parts]


def _plan(
    change: Change, settings: Settings, earlier: Sequence[Finding], unchanged: Collection[str]
) -> tuple[Briefing, list[Part]]:
    briefing = Briefing(change, settings.instructions, earlier)
    files = [file for file in change.files if file.path not in unchanged]
    briefing.look_up_uses(files)
    share = PART_BYTES / (PART_BYTES + briefing.fixed_bytes)  # every part repeats the shared text
    return briefing, plan_parts(files, int(settings.token_budget * BYTES_PER_TOKEN * share / 2))


def _main_error(errors: list[ReviewError], unread: list[NotRead]) -> ReviewError:
    """The failure that kept the most files from being read."""
    if errors:
        kind = Counter(error.kind for error in errors).most_common(1)[0][0]
        return next(error for error in errors if error.kind == kind)
    return ReviewError(unread[0].error or "internal", f"{count(len(unread), 'file')} could not be read.")
