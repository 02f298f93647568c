"""Reads what people answered, and brings the summary and the status up to date. It never reviews a head."""

from dataclasses import replace
from typing import NamedTuple

from reviewer.core.change import Change
from reviewer.core.errors import ReviewError, classified
from reviewer.core.review import Review
from reviewer.core.usage import Usage
from reviewer.git.tree import Tree
from reviewer.pull.errand import Errand
from reviewer.pull.hearing import plan_hearing, unheard_in
from reviewer.pull.outlet import Overtaken
from reviewer.pull.snapshot import Snapshot
from reviewer.review.agenda import pushed_paths
from reviewer.review.reply import listen


class Heard(NamedTuple):
    now: Snapshot  # with what the replies decided
    usage: Usage = Usage()
    error: ReviewError | None = None  # why some replies are left for the next run

    @property
    def notes(self) -> list[str]:
        if self.error is None:
            return []
        return [f"A reply to a finding could not be read, and is left for the next run. {self.error.cause}"]


def hear_replies(errand: Errand, start: Snapshot, change: Change, tree: Tree | None) -> Heard:
    if not (unheard := unheard_in(start, pushed_paths(change))):
        return Heard(start)
    listening = listen(errand.reviewer, change, tree, [one.conversation for one in unheard])
    now = errand.outlet.look_again(start)
    error, uncharged = None, listening.usage
    for one, understood in zip(unheard, listening.results, strict=True):
        try:
            if isinstance(understood, ReviewError):
                raise understood
            errand.outlet.apply(plan_hearing(one, understood, uncharged, start, now), now)
            uncharged = Usage()  # one marker holds what they all cost
        except ReviewError as failure:
            error = failure
    return Heard(errand.outlet.look_again(start), listening.usage, error)


def answer_replies(errand: Errand) -> Review:
    """The run that a reply or a typed answer starts. If it fails, the review, the label and the status stay."""
    errand, start = errand.begin()
    if why := errand.trigger.reason_to_pass(start, errand.settings):
        return start.review.skipped(why)
    heard = Heard(start, error=errand.setup_error)
    try:
        if unheard_in(start) and not errand.setup_error:
            heard = hear_replies(errand, start, *errand.load_change(start, will_comment=False)[:2])
    except Overtaken:
        return start.review.skipped("A newer push overtook this run. Its review will read the replies.")
    except Exception as error:  # noqa: BLE001 - the person who replied must hear of it
        heard = Heard(start, error=classified(error))

    review = replace(heard.now.review, usage=heard.usage)
    if not review.outcome.is_complete:
        review = review.skipped("This commit has no complete review, and a reply starts none.")
    if heard.error:
        review = review.failed(heard.error)
    plan = errand.outlet.signals.after_replies(heard.now, review, is_set_up=not errand.setup_error)
    return review.with_notes(*errand.outlet.apply([*errand.outlet.refreshed_summary(heard.now), *plan], heard.now))
