"""Does all the work of a review that comes before the first request to a model."""

from collections.abc import Sequence
from dataclasses import dataclass

from reviewer.core.change import Change
from reviewer.core.finding import Record
from reviewer.core.history import History, Occasion
from reviewer.core.phrasing import count
from reviewer.core.settings import Settings
from reviewer.engines.protocol import BYTES_PER_TOKEN, Request
from reviewer.git.tree import Tree
from reviewer.review.agenda import Agenda, plan_agenda
from reviewer.review.budget import MIN_OUTPUT_TOKENS
from reviewer.review.docket import DIFF_BYTES
from reviewer.review.listing import Listings
from reviewer.review.parts import PART_BYTES, Part, affordable_push, plan_parts, size_of
from reviewer.review.requests import Briefing
from reviewer.review.tracker import Tracker

_VERDICT_TOKENS = 12_000  # for the findings' text, and for the judge's reasoning and answer


@dataclass(frozen=True, kw_only=True)
class PreparedReview:
    """A change that is split into requests, with the earlier findings located in it."""

    change: Change
    history: History
    listings: Listings
    earlier: tuple[Record, ...]  # located at this version
    plan: Agenda
    prompt: Briefing
    chunks: Sequence[Part]
    notes: tuple[str, ...]
    is_budget_tight: bool  # reading the change may take all the tokens

    def tokens_for_judge(self, token_budget: int) -> int:
        """Returns how many tokens the finder must leave: enough to judge with the diffs, or at least without them."""
        least = self.prompt.fixed_bytes / BYTES_PER_TOKEN + MIN_OUTPUT_TOKENS
        diff_bytes = min(sum(size_of(chunk) for chunk in self.chunks), DIFF_BYTES)
        ample = least + diff_bytes / BYTES_PER_TOKEN + _VERDICT_TOKENS
        spare = token_budget - sum(self.prompt.estimate(chunk) for chunk in self.chunks) / BYTES_PER_TOKEN
        return int(max(least, min(ample, spare / 2)))


def prepare_review(
    change: Change, tree: Tree | None, *, history: History, mode: Occasion, settings: Settings, token_budget: int
) -> PreparedReview:
    """Locates the earlier findings, plans what to read and recheck, and splits the reading into chunks."""
    listings = Listings(change, tree)
    earlier = Tracker(listings).locate(history.records)
    plan = plan_agenda(listings, history, earlier, mode, settings)
    # A finding's text quotes its file, which may have been excluded since.
    showable = [record for record in earlier if all(listings.can_show(path) for path in record.paths)]
    prompt = Briefing(change, tree, settings.instructions, showable, [*plan.taken_back, *plan.files])

    diff_share = PART_BYTES / (PART_BYTES + prompt.fixed_bytes)  # every request repeats the shared text
    affordable_bytes = int(token_budget * BYTES_PER_TOKEN * diff_share / 2)
    reverted = affordable_push(plan.taken_back, affordable_bytes)
    notes = (*change.notes, *plan.notes)
    if too_long := len(plan.taken_back) - len(reverted):
        notes += (f"The code that this push reverted in {count(too_long, 'file')} was too long to show to the model.",)
    chunks = plan_parts([*reverted, *plan.files], affordable_bytes)
    return PreparedReview(
        change=change,
        history=history,
        listings=listings,
        earlier=earlier,
        plan=plan,
        prompt=prompt,
        chunks=chunks,
        notes=notes,
        is_budget_tight=sum(size_of(chunk) for chunk in chunks) > affordable_bytes,
    )


def first_requests(
    change: Change,
    tree: Tree | None,
    settings: Settings,
    history: History | None = None,
    mode: Occasion = Occasion.PUSH,
) -> list[Request]:
    """Returns the requests with which a review would start, for `--dry-run`."""
    prepared = prepare_review(
        change, tree, history=history or History(), mode=mode, settings=settings, token_budget=settings.token_budget
    )
    return [prepared.prompt.find(chunk) for chunk in prepared.chunks]
