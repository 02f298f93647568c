"""Which events start a job under the workflow that `init` writes, and which of those jobs wait for each other."""

import re

import pytest
import yaml

from reviewer.cli.commands.init import render_workflow

FUNCTIONS = {
    "contains": lambda text, part: part.lower() in (text or "").lower(),
    "startsWith": lambda text, part: (text or "").lower().startswith(part.lower()),
    "endsWith": lambda text, part: (text or "").lower().endswith(part.lower()),
}


def job(required=True):
    return yaml.safe_load(render_workflow("acme/reviewer@v1", required=required))["jobs"]["review"]


def evaluate(expression, event):
    """Evaluates the subset of GitHub's expression language that the workflow uses."""

    def look_up(path):
        value = {"github": {"event": event}, "inputs": event.get("inputs")}
        for name in path.split("."):
            value = (value or {}).get(name)
        return value

    python = re.sub(r"\b(?:github|inputs)(?:\.\w+)+", r'look_up("\g<0>")', " ".join(expression.split()))
    python = re.sub("!(?!=)", " not ", python).replace("&&", " and ").replace("||", " or ")
    return eval(python.strip(), FUNCTIONS | {"look_up": look_up})


def group(event):
    return re.sub(r"\$\{\{(.*?)}}", lambda m: str(evaluate(m[1], event) or ""), job()["concurrency"]["group"])


def pull(action, **more):
    return {"action": action, "pull_request": {"number": 7}} | more


def comment(body, login="dev", id_=1):
    user = {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}
    issue = {"number": 7, "pull_request": {"url": "x"}}
    return {"action": "created", "issue": issue, "comment": {"id": id_, "body": body, "user": user}}


def reply(body, login="dev"):
    return pull("created", comment=comment(body, login)["comment"] | {"in_reply_to_id": 5})


def queued(commit):
    return {"action": "checks_requested", "merge_group": {"head_sha": commit}}


@pytest.mark.parametrize(
    "event",
    [
        pull("opened"), pull("synchronize"), pull("edited", changes={"base": {"ref": "x"}}), queued("abc"),
        {"inputs": {"pr_number": "7"}}, comment("/codex-review pause"), comment("Skipped F-1234abcd: no"),
        comment("Thanks.\n- Fixed `F-1234abcd`"), comment(" /codex-review"), comment("F-1234abcd is wrong"),
        comment("Why (F-1234abcd)?\n> <!-- codex-review:end -->"), reply("Why?"),
        reply("> <!-- codex-review:end -->\n\nWhy?"),
    ],
)  # fmt: skip
def test_events_that_start_a_job(event):
    assert evaluate(job()["if"], event)


@pytest.mark.parametrize(
    "event",
    [
        pull("edited", changes={"title": {}}), comment("Nice change"), reply("Why?", "other[bot]"),
        pull("created", comment=comment("Hm")["comment"]),
        comment("/codex-review") | {"issue": {"number": 7}},
    ],
)  # fmt: skip
def test_events_that_start_no_job(event):
    assert not evaluate(job()["if"], event)


def test_only_a_newer_review_shares_a_reviews_group():
    assert group(pull("opened")) == group(pull("synchronize")) == group({"inputs": {"pr_number": "7"}})
    others = [
        pull("opened"), reply("Why?"), reply("Why?", "guest"), queued("abc"), queued("def"),
        comment("/codex-review", id_=1), comment("/codex-review", "guest", id_=2), comment("Why F-1234abcd?", id_=3),
    ]  # fmt: skip
    assert len({group(event) for event in others}) == len(others)


def test_only_a_required_review_may_set_statuses():
    assert ("statuses" in job(required=True)["permissions"], "statuses" in job(False)["permissions"]) == (True, False)
