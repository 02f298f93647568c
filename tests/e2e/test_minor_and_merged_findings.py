"""What a pull request shows of minor and merged findings."""

import json
import re

from tests.support.fakes import module, visible_text
from tests.support.local_review import plant_one_in_each


def collapsed_text(body):
    return "".join(re.findall(r"(?s)<details>.*?</details>", visible_text(body)))


def test_a_minor_finding_is_shown_in_full_and_collapsed_in_later_summaries_too(world):
    plant_one_in_each(world, ["medium", "medium"], suggestion="mended()")
    world.model.worth = {"Fault 1": 20}
    assert (world.action().outputs["findings"], world.places) == ("2", [("m0.py", 1)])
    assert world.reviews[0]["body"].startswith("### Codex review: 2 findings, 1 of them minor\n")

    world.model.plant("new.py", 1, "broken()", "A later fault")
    world.sync({"new.py": "broken()\n"})

    assert len(world.reviews) == 2
    outdated, latest = (collapsed_text(summary["body"]) for summary in world.reviews)
    assert "Why: Fault 1." in latest and "Fault 0" not in latest
    assert "Why: Fault 1." in outdated and "Fault 0" in outdated
    minor = next(finding for finding in world.result["findings"] if finding["minor"])
    assert (minor["worth"], minor["body"], minor["suggestion"]) == (20, "Why: Fault 1.", "mended()")


def test_the_highest_scored_findings_get_the_comments_and_come_first(world):
    plant_one_in_each(world, ["medium", "low", "medium"])
    world.model.worth = {"Fault 0": 55, "Fault 1": 95, "Fault 2": 70}
    world.action(max_comments=1)
    assert world.places == [("m1.py", 1)]
    assert list(dict.fromkeys(re.findall(r"Fault (\d)", visible_text(world.reviews[0]["body"])))) == ["1", "2", "0"]


def test_a_merged_finding_follows_its_other_place_and_is_not_raised_there_again(world):
    plant_one_in_each(world, ["medium", "medium"])
    world.model.same_as = {"Fault 1": "Fault 0"}
    world.action()
    assert world.places == [("m0.py", 1)] and "`m1.py:1`: Fault 1\nWhy: Fault 1." in world.inline[0]["body"]

    world.model.findings.clear()
    world.model.plant("m1.py", 10, module("m1", 1).strip(), "In other words", repeats="Fault 0", severity="medium")
    world.sync({"m1.py": "import os\n" * 9 + module("m1", 3)})

    (finding,) = world.result["findings"]
    assert (len(world.inline), len(world.result["repeats"])) == (1, 1)
    assert [(place["path"], place["line"]) for place in finding["other_places"]] == [("m1.py", 10)]
    assert "10 +m1_value_1 " in world.model.prompts("judge").partition("<last-push")[0]


def test_long_texts_with_one_cause_are_merged_only_as_far_as_a_post_holds_them(world):
    plant_one_in_each(world, ["medium"] * 12)
    for n, (_, finding) in enumerate(world.model.findings):
        finding["body"] = f"{'<@#' * 2400} End of {n}."
    world.model.same_as = {f"Fault {n}": "Fault 0" for n in range(12)}
    assert world.action().outcome == ("reviewed", None)
    assert all(f"End of {n}." in world.posted for n in range(12)) and len(world.inline) == 6
    assert max(len(post["body"]) for post in (*world.reviews, *world.inline)) < 60_000


def test_only_a_summary_with_open_findings_says_how_to_answer(world):
    plant_one_in_each(world, ["medium"])
    run = world.action()
    assert "/codex-review help" in world.reviews[0]["body"] and "/codex-review help" not in run.summary
    world.model.findings.clear()
    world.model.verdict = lambda call: "refuted"
    world.sync({"m0.py": "mended()\n"})
    assert "/codex-review help" not in world.reviews[-1]["body"]


def test_the_summary_names_the_rules_and_the_issue_and_links_to_no_invented_file(world):
    world.open_pull({"AGENTS.md": "Money is in cents.\n"}, {"a.py": "pay()\n"})
    world.github.body = "Closes #12."
    world.github.issues[12] = {"title": "Pay", "body": "Pay once."}
    world.model.plant("tests/test_a.py", 3, None, "No test", seen="pay()")
    world.model.plant("a.py", None, None, "No check", seen="pay()")
    world.action()
    body = visible_text(world.reviews[0]["body"])
    assert "rules from `AGENTS.md` · checked against issue #12" in body and "tests/test_a.py" in body
    assert re.findall(r"/blob/\w+/([^)]*)", body) == ["a.py"]


def test_a_notebook_finding_follows_its_cell_and_has_no_suggestion(world):
    def notebook(*sources):
        cells = [{"cell_type": "code", "metadata": {}, "outputs": [], "source": source} for source in sources]
        return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1)

    world.open_pull({}, {"a.ipynb": notebook("total = 1", "mean = total / 0")})
    world.model.plant("a.ipynb", None, "mean = total / 0", suggestion="mean = total")
    world.action()
    assert "`a.ipynb, cell 2`" in world.posted and "```suggestion" not in world.posted and "#L" not in world.posted
    world.sync({"a.ipynb": notebook("import os", "total = 1", "mean = total / 0")})
    assert [finding["cell"] for finding in world.result["findings"]] == [3]
