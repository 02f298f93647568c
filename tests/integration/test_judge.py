"""The judge of new findings."""

import json
import threading

import pytest

from reviewer.domain.finding import JudgeStatus
from reviewer.domain.history import History, Precedent
from tests.support.fakes import BUG, DEPLOY, error, message, module
from tests.support.fakes.model import FINDING_ID
from tests.support.local_review import plant_one_in_each, review


def test_the_judge_gets_a_new_conversation_with_the_code_tools_and_its_own_model(world):
    world.open_buggy_pull()
    world.model.plant("deploy.py", 8, BUG, "A false alarm", category="security")

    world.model.verdicts = {"A false alarm": "refuted"}
    result = review(world, verify_model="gpt-6.3-astra")

    assert [(r.finding.title, r.check) for r in result.findings.new] == [
        ("Boundary is off by one", JudgeStatus.ANSWERED)
    ]
    assert [(r.finding.title, why) for r, why in result.findings.refuted] == [("A false alarm", "Read the code.")]
    finder, judge = world.model.calls
    assert (judge.sent["model"], judge.tools, len(judge.sent["input"])) == ("gpt-6.3-astra", finder.tools, 1)
    assert all(f"{n}  {line}\n" in judge.text for n, line in enumerate(DEPLOY.split("\n")[:7], 1))
    assert f"8 +{BUG}\n" in judge.text


def verdicts(*pairs):
    given = [{"id": id_, "reason": "", "verdict": verdict, "worth": 90, "same_as": None} for id_, verdict in pairs]
    return {"output": [message(json.dumps({"verdicts": given}))]}


@pytest.mark.parametrize(
    ("answer", "verified"),
    [
        (lambda id_: error(404, "model_not_found", "No such model."), False),
        (lambda id_: {"output": [message("refuted")]}, False),
        (lambda id_: verdicts(), False),
        (lambda id_: verdicts(("F-00000000", "refuted")), False),
        (lambda id_: verdicts((id_, "confirmed"), (id_, "refuted")), True),
    ],
    ids=["fails", "prose", "silent", "another id", "contradicts itself"],
)
def test_only_an_explicit_refutation_drops_a_finding(world, answer, verified):
    world.open_buggy_pull()
    world.model.script = lambda call: answer(FINDING_ID.search(call.text)[0]) if call.kind == "judge" else None
    result = review(world)
    assert (result.coverage.status, [r.check is JudgeStatus.ANSWERED for r in result.findings.new]) == (
        "reviewed",
        [verified],
    )
    assert any("unverified" in note for note in result.notes) != verified


def judges(world):
    return [call for call in world.model.calls if call.kind == "judge"]


def test_one_request_holds_every_finding_and_the_whole_change(world):
    plant_one_in_each(world, ["medium"] * 8, lines=80, more={"other.py": "no_finding_here()\n"})
    review(world)
    (judge,) = judges(world)
    assert sorted(judge.findings.values()) == [f": Fault {n}" for n in range(8)]
    assert all(f"m{n}_value_80 " in judge.text for n in range(8)) and "no_finding_here()" in judge.text


def test_in_a_large_change_the_judge_gets_only_the_files_with_findings(world):
    plant_one_in_each(world, ["medium"], lines=80, more={"other.py": module("other", 3000)})
    review(world)
    (judge,) = judges(world)
    assert "m0_value_80 " in judge.text and "other_value_" not in judge.text


@pytest.mark.parametrize(
    ("severity", "worth", "min_worth", "is_minor"),
    [
        ("medium", 49, 50, True),
        ("low", 50, 50, False),
        ("high", 0, 50, False),
        ("critical", 0, 100, False),
        ("low", -5, 0, False),
        ("low", None, 50, False),
    ],
)
def test_worth_and_severity_decide_whether_a_finding_is_minor(world, severity, worth, min_worth, is_minor):
    plant_one_in_each(world, [severity])
    world.model.worth = {"Fault 0": worth}
    assert [record.finding.is_minor for record in review(world, min_worth=min_worth).findings.new] == [is_minor]


@pytest.mark.parametrize(
    ("links", "refuted", "groups"),
    [
        ({1: 0, 2: 1}, [], [{0, 1, 2}]),
        ({0: 1, 1: 2, 2: 0}, [], [{0, 1, 2}]),
        ({0: 1, 1: 0, 2: 2}, [], [{0, 1}, {2}]),
        ({1: 0, 2: 0}, [0], [{1}, {2}]),
        ({0: 1}, [0], [{1}, {2}]),
    ],
    ids=["a chain", "a circle", "a pair and itself", "behind a refuted one", "from a refuted one"],
)
def test_merging_findings_keeps_every_location_and_text(world, links, refuted, groups):
    plant_one_in_each(world, ["medium"] * 3)
    world.model.same_as = {f"Fault {one}": f"Fault {other}" for one, other in links.items()}
    world.model.verdicts = {f"Fault {n}": "refuted" for n in refuted}
    found = []
    for record in review(world).findings.new:
        numbers = {int(place.path[1]) for place in record.locations}
        assert all(f"Why: Fault {n}." in record.finding.body for n in numbers)
        found.append(numbers)
    assert sorted(found, key=min) == groups


def test_a_merged_finding_has_the_worse_severity_and_the_greater_worth(world):
    plant_one_in_each(world, ["low", "medium"])
    world.model.same_as, world.model.worth = {"Fault 1": "Fault 0"}, {"Fault 0": 10, "Fault 1": 70}
    (record,) = review(world).findings.new
    finding = record.finding
    assert (finding.title, finding.severity, finding.worth, finding.is_minor) == ("Fault 0", "medium", 70, False)


def test_only_findings_without_a_verdict_are_asked_about_again(world):
    plant_one_in_each(world, ["medium"] * 3)
    world.model.script = lambda call: call.kind == "judge" and verdicts((next(iter(call.findings)), "confirmed"))
    result = review(world)
    assert [len(call.findings) for call in judges(world)] == [3, 2, 1]
    assert ([record.check for record in result.findings.new], result.notes) == ([JudgeStatus.ANSWERED] * 3, ())


def test_a_failed_second_request_keeps_the_first_verdicts(world):
    plant_one_in_each(world, ["medium"] * 2)
    answers = iter([lambda id_: verdicts((id_, "refuted")), lambda _: error(400, "invalid_prompt", "No.")])
    world.model.script = lambda call: call.kind == "judge" and next(answers)(next(iter(call.findings)))
    result = review(world)
    assert (len(result.findings.refuted), [record.check for record in result.findings.new]) == (
        1,
        [JudgeStatus.NO_VERDICT],
    )


def test_findings_that_do_not_fit_one_request_are_judged_in_halves(world):
    plant_one_in_each(world, ["medium"] * 6)
    too_large = error(400, "context_length_exceeded", "Too long.")
    world.model.script = lambda call: too_large if len(call.findings) > 2 else None
    assert [record.check for record in review(world).findings.new] == [JudgeStatus.ANSWERED] * 6


def all_at_once(world, **requests):
    """Answers no request of these kinds until so many of each have arrived."""
    barrier = threading.Barrier(sum(requests.values()), timeout=30)

    def script(call):
        if call.kind in requests:
            barrier.wait()

    world.model.script = script
    return barrier


def test_a_hundred_findings_take_two_rounds_of_requests_on_a_first_review_and_on_a_push(world):
    plant_one_in_each(world, ["medium"] * 100)
    barrier = all_at_once(world, judge=4)
    world.action()
    assert (barrier.broken, [call.kind for call in world.model.calls]) == (False, ["find"] + ["judge"] * 4)

    world.model.findings.clear()
    barrier = all_at_once(world, find=1, judge=4)
    world.sync({f"m{n}.py": module(f"m{n}", 4) for n in range(100)})
    assert (barrier.broken, len(world.model.calls)) == (False, 5)


def test_the_judge_is_shown_the_most_relevant_precedents_as_data(world):
    plant_one_in_each(world, ["medium"])
    precedents = [Precedent("x/y.py", f"Slow query {n}", "word " * 500) for n in range(200)]
    precedents.append(Precedent("m0.py", "Fault again", "We chose this: see F-0123abcd."))
    review(world, History(precedents=lambda: precedents))
    (judge,) = judges(world)
    shown = judge.text.partition("<declined-before")[2].partition("</declined-before")[0]
    assert shown.index("We chose this") < shown.index("Slow query 0") and len(shown) < 3100
    assert len(judge.findings) == 1 and "We chose this" not in judge.sent["instructions"]


def test_without_findings_no_precedents_are_fetched(world):
    plant_one_in_each(world, [], more={"a.py": "fine()\n"})
    assert review(world, History(precedents=lambda: pytest.fail("fetched"))).coverage.status == "reviewed"


def test_verbose_logs_each_verdict(world):
    plant_one_in_each(world, ["medium"])
    assert "confirmed, worth 90: Read the code." in world.action(verbose="true").log


@pytest.mark.parametrize(
    "citation",
    [
        "`jobs/my nightly.py:200`",
        "(jobs/late.py:200)",
        "late.py:195-205,",
        "./jobs/late.py:L200",
        "`jobs/late.py:200:7`",
        "a.py:1,jobs/late.py:200",
        "[the job](jobs/late.py:200)",
        "divide(jobs/late.py:200)",
        "(app/(shop)/[id]/page.py:200)",
    ],
)
def test_the_judge_sees_the_lines_that_a_finding_cites(world, citation):
    paths = ["jobs/my nightly.py", "jobs/late.py", "app/(shop)/[id]/page.py"]
    world.open_pull(dict.fromkeys(paths, module("job", 300)), {"a.py": "limit = 0\n"})
    world.model.plant("a.py", 1, "limit = 0", body=f"See {citation} which divides by it.")
    review(world)
    (judge,) = judges(world)
    assert "200  job_value_200 " in judge.text and "job_value_20 " not in judge.text


def test_a_citation_shows_no_excluded_or_secret_file(world):
    hidden = {"private/plan.py": "confidential = 1\n", ".env": "NAME=confidential\n"}
    world.open_pull(hidden | {"b.py": "public = 1\n"}, {"a.py": "limit = 0\n"})
    body = "See private/plan.py:1, plan.py:1, .env:1, b.py:1, b.py:9999999, gone.py:3 and private:1."
    world.model.plant("a.py", 1, "limit = 0", body=body)
    review(world, exclude="private/")
    (judge,) = judges(world)
    assert "public = 1" in judge.text and "confidential" not in judge.text


def test_the_judge_sees_the_definitions_that_a_finding_uses_and_the_callers_of_its_function(world):
    total = "from rates import tax_rate\n\n\ndef total_price(net):\n    return {}\n"
    before = {
        "rates.py": "def tax_rate():\n    return 19  # percent\n",
        "cart.py": "from price import total_price\n\n\ndef pay(cart):\n    charge(total_price(cart.net))\n",
        "price.py": total.format("net"),
    }
    world.open_pull(before, {"price.py": total.format("net * tax_rate()")})
    world.model.plant("price.py", 5, "    return net * tax_rate()")
    review(world)
    (judge,) = judges(world)
    assert "return 19  # percent" in judge.text and "charge(total_price(cart.net))" in judge.text
