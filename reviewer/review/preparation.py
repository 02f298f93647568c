"""Does all the work of a review that comes before the first request to a model."""

from collections.abc import Sequence
from dataclasses import dataclass

from reviewer.config.settings import Settings
from reviewer.domain.change import Change
from reviewer.domain.finding import TrackedFinding
from reviewer.domain.history import History, ReviewMode
from reviewer.engines.budget import MIN_OUTPUT_TOKENS
from reviewer.engines.protocol import BYTES_PER_TOKEN, Request
from reviewer.git.tree import Tree
from reviewer.review.chunks import CHUNK_BYTES, Chunk, chunk_size, plan_chunks
from reviewer.review.locate.line_index import ChangeIndex
from reviewer.review.locate.tracker import Tracker
from reviewer.review.plan import ReviewPlan, plan_review
from reviewer.review.prompt.base import BasePrompt
from reviewer.review.prompt.find_prompt import FindPrompt
from reviewer.review.prompt.judge_prompt import DIFF_BYTES

_VERDICT_TOKENS = 12_000  # for the findings' text, and for the judge's reasoning and answer


@dataclass(frozen=True, kw_only=True)
class PreparedReview:
    """A change that is split into requests, with the earlier findings located in it."""

    change: Change
    history: History
    change_index: ChangeIndex
    earlier: tuple[TrackedFinding, ...]  # located at this version
    plan: ReviewPlan
    prompt: FindPrompt
    chunks: Sequence[Chunk]
    notes: tuple[str, ...]
    is_budget_tight: bool  # reading the change may take all the tokens

    def tokens_for_judge(self, token_budget: int) -> int:
        """Returns how many tokens the finder must leave: enough to judge with the diffs, or at least without them."""
        least = self.prompt.fixed_bytes / BYTES_PER_TOKEN + MIN_OUTPUT_TOKENS
        diff_bytes = min(sum(chunk_size(chunk) for chunk in self.chunks), DIFF_BYTES)
        ample = least + diff_bytes / BYTES_PER_TOKEN + _VERDICT_TOKENS
        spare = token_budget - sum(self.prompt.estimate_bytes(chunk) for chunk in self.chunks) / BYTES_PER_TOKEN
        return int(max(least, min(ample, spare / 2)))


def prepare_review(
    change: Change,
    tree: Tree | None,
    *,
    history: History,
    mode: ReviewMode,
    settings: Settings,
    token_budget: int,
    focus: str = "",
) -> PreparedReview:
    """Locates the earlier findings, plans what to read and recheck, and splits the reading into chunks."""
    change_index = ChangeIndex(change, tree)
    earlier = Tracker(change_index).locate(history.records)
    # Every request repeats the text that all of them share.
    diff_share = CHUNK_BYTES / (CHUNK_BYTES + BasePrompt(change, tree, settings.instructions).fixed_bytes)
    affordable_bytes = int(token_budget * BYTES_PER_TOKEN * diff_share / 2)
    plan = plan_review(change_index, history, earlier, mode, settings, max_push_bytes=affordable_bytes // 2)
    # A finding's text quotes its file, which may have been excluded since.
    showable = [record for record in earlier if all(change_index.can_show(path) for path in record.paths)]
    prompt = FindPrompt(change, tree, settings.instructions, showable, plan.diffs, focus=focus)
    chunks = plan_chunks(plan.diffs, affordable_bytes)
    return PreparedReview(
        change=change,
        history=history,
        change_index=change_index,
        earlier=earlier,
        plan=plan,
        prompt=prompt,
        chunks=chunks,
        notes=(*change.notes, *plan.notes),
        is_budget_tight=sum(chunk_size(chunk) for chunk in chunks) > affordable_bytes,
    )


def first_requests(
    change: Change,
    tree: Tree | None,
    settings: Settings,
    history: History | None = None,
    mode: ReviewMode = ReviewMode.PUSH,
) -> list[Request]:
    """Returns the requests with which a review would start, for `--dry-run`."""
    prepared = prepare_review(
        change, tree, history=history or History(), mode=mode, settings=settings, token_budget=settings.token_budget
    )
    return [prepared.prompt.build_chunk_request(chunk) for chunk in prepared.chunks]
