"""The `stats` command."""

import json
import re

import pytest

from tests.support.fakes import Reply, faults
from tests.support.standard_pull import FIXED_CODE, TITLE


def stats(world, *flags):
    return world.cli("stats", *flags, cwd=world.clone(), key=None)


@pytest.fixture
def spent(world):
    """One finding fixed, one declined, one withdrawn and one only claimed. Returns what all the runs cost."""
    world.open_buggy_pull(after={f"{name}.py": f"{name}()\n" for name in ("b", "c", "d")})
    for name in ("b", "c", "d"):
        world.model.plant(f"{name}.py", 1, f"{name}()", title=f"Fault {name}", severity="medium", category="logic")
    threads = {name: number for number, name in enumerate(("deploy", "b", "c", "d"))}
    world.model.reply = {"intent": "objection", "verdict": "refuted", "reply": "Right."}
    world.model.verdicts = {}
    steps = [
        world.action,
        lambda: world.run_reply("Skipped: intended", thread=threads["b"]),
        lambda: world.run_reply("That cannot happen.", thread=threads["c"]),
        lambda: (world.model.verdicts.update({TITLE: "refuted"}), world.sync({"deploy.py": FIXED_CODE})),
        lambda: world.run_reply("Fixed", thread=threads["d"]),
    ]
    total = 0
    for step in steps:
        step()
        total += world.result["usage"]["cost_usd"]
    return total


def test_stats_counts_outcomes_by_severity_and_category_and_the_total_cost(world, spent):
    result = json.loads(stats(world, "--format", "json").stdout)
    assert result["findings"] == {"raised": 4, "fixed": 1, "declined": 1, "withdrawn": 1, "open": 1}
    assert (result["pull_requests"], result["acted_on"]) == (1, pytest.approx(1 / 3))
    assert result["cost_usd"] == pytest.approx(spent, abs=1e-5) and spent > 0
    assert (result["by_severity"]["high"]["acted_on"], result["by_category"]["logic"]["raised"]) == (1, 3)
    assert re.search(r"(?m)^ +medium +3 +0 +1 +1 +1 +0 +0%", stats(world).stdout)

    world.github.state = "closed"
    result = json.loads(stats(world, "--format", "json").stdout)
    assert (result["ignored"], result["acted_on"], result["by_severity"]["medium"]["ignored"]) == (1, 1 / 4, 1)


@pytest.mark.parametrize(
    "refusal",
    [faults.answer(Reply(200, {"data": None, "errors": [{"type": "RESOURCE_LIMITS_EXCEEDED"}]})), faults.html(504)],
    ids=["resource limits", "time-out"],
)
def test_pages_are_halved_until_github_accepts_them(reviewed, refusal):
    def is_heavy(request):
        return re.search(rb"pullRequests\(first: \d\d", request.body)

    reviewed.github.copies = 30
    refused = reviewed.github.server.inject(refusal, when=is_heavy, times=99)
    result = json.loads(stats(reviewed, "--last", 22, "--format", "json").stdout)
    assert (result["pull_requests"], result["findings"]["raised"], len(refused.hits)) == (22, 22, 2)


def test_100_pull_requests_take_a_few_requests(reviewed):
    reviewed.github.copies = 130
    folder = reviewed.clone()
    reviewed.github.server.requests.clear()
    result = json.loads(reviewed.cli("stats", "--last", 100, "--format", "json", cwd=folder).stdout)
    assert (result["pull_requests"], result["findings"]["open"], result["acted_on"]) == (100, 100, None)
    assert len(reviewed.github.server.requests) == 5


def test_a_repository_without_reviews_says_so(world):
    world.open_buggy_pull()
    assert "0 of the latest 1 pull request reviewed\nNo findings." in stats(world).stdout
