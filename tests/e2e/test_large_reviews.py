"""A review that GitHub refuses for its size."""

from tests.support.fakes import faults, module
from tests.support.standard_pull import REVIEWED


def test_an_oversized_review_is_made_smaller_and_loses_no_finding(world):
    world.open_pull({}, {"a.py": module("a", 60)})
    for number, line in enumerate(module("a", 60).splitlines(), 1):
        world.model.plant("a.py", number, line, title=f"Fault {number} here")

    def is_too_large(request):
        return request.method == "POST" and request.path.endswith("/reviews") and len(request.json["comments"]) > 20

    world.github.inject(faults.rate_limit(403, 0), when=is_too_large, times=float("inf"))
    assert (world.action(max_comments=60).outcome, len(world.inline)) == (REVIEWED, 15)
    assert sum(bool(finding["body"]) for finding in world.findings().values()) == 60
