"""The review of one pull request, from its trigger to what is posted."""

import functools
from dataclasses import replace
from pathlib import Path

from reviewer.core.errors import ReviewError, classified
from reviewer.core.review import Review
from reviewer.github.pulls import PullApi
from reviewer.process import in_background
from reviewer.pull.errand import Errand
from reviewer.pull.outlet import Overtaken
from reviewer.pull.precedents import look_up_precedents
from reviewer.pull.replies import hear_replies
from reviewer.pull.trigger import Trigger
from reviewer.review.pipeline import Reviewer


def review_pull(
    api: PullApi, reviewer: Reviewer, trigger: Trigger, scratch: Path, setup_error: ReviewError | None = None
) -> Review:
    errand = Errand.of(api, reviewer, trigger, scratch, setup_error)
    start, review = None, Review()
    try:
        # Look at the pull request, and see what there is to do.
        errand, start = errand.begin()
        outlet, signals, review = errand.outlet, errand.outlet.signals, start.review
        if why := trigger.reason_to_pass(start, errand.settings):
            outlet.apply(signals.when_passing_over(start), start)
            return review.skipped(why)
        if errand.setup_error:
            raise errand.setup_error
        notes = [*start.notes, *signals.why_no_label(start)]
        if trigger.is_settled(start):
            return outlet.confirm(start).with_notes(*notes)

        # Read: first what people have answered, then the change.
        loading = in_background(functools.partial(errand.load_change, start))
        precedents = look_up_precedents(api, trigger.reviewer_login)
        outlet.apply(signals.before_reading(start), start)
        change, tree, hosted = loading.result()
        heard = hear_replies(errand, start, change, tree)
        start = heard.now
        history = replace(start.memory.history, precedents=precedents)
        review = errand.reviewer_after(heard.usage).review(change, tree, history, trigger.occasion_on(start))
        review = review.with_notes(*notes, *heard.notes)
        if review.error and review.status == "failed":
            raise review.error

        # Post the review, and then the label and the status.
        review = outlet.publish(start, review, hosted, errand.settings.max_comments)
        return replace(review, usage=review.usage + heard.usage)
    except Overtaken:
        return review.skipped("A newer push, another base branch or its closing overtook this review.")
    except Exception as error:  # noqa: BLE001 - whatever it was, the pull request must hear of it
        return errand.outlet.report_failure(start, review, classified(error))
    except KeyboardInterrupt:
        errand.outlet.on_cancel(start, trigger.is_automatic)
        raise
