"""The summary's text, and bringing a posted one up to date without the change."""

import json
import re
from dataclasses import replace

import pytest

from reviewer.domain.coverage import Coverage, LeftOut, Unread
from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.domain.finding import Anchor, Finding, TrackedFinding
from reviewer.domain.result import Report, Reviewed
from reviewer.domain.review import Findings
from reviewer.pull.state import legacy
from reviewer.report import entries, json_output, markdown

RECORD = TrackedFinding.from_finding(
    Finding("F-0000aaaa", Anchor("a.py", 1), "A fault", "> Quoted\n\n**Not read** either", "low", "bug")
)
LEFT_OUT, UNREAD = (LeftOut("a.lock", "lock file"),), (Unread("b.py", "too long", "too_large"),)


def summary(findings, in_full=(), **more):
    report = Report(findings=findings, **more)
    return markdown.summary(report, status="reviewed", repository_url="https://h", in_full=in_full, room=60_000)


def without_bounds(body):
    """As the first release wrote it."""
    body = re.sub(r"<sub>To answer .*\n\n", "", body)
    return re.sub(r"(?s)<!-- codex-review:text footer -->\n(.*)\n<!-- codex-review:end -->", r"\1", body)


@pytest.mark.parametrize("stored", [str, without_bounds, lambda body: without_bounds(body).replace("\n", "\r\n")])
@pytest.mark.parametrize("held", [(), [RECORD.id]])
@pytest.mark.parametrize(
    "more",
    [
        {},
        {"notes": ("A note.",)},
        {"coverage": Coverage(("a.py",), left_out=LEFT_OUT)},
        {"coverage": Coverage(("a.py",), left_out=LEFT_OUT, unread=UNREAD, answers=1), "notes": ("A note.",)},
    ],
)
def test_the_footer_of_a_posted_summary_is_found_again(stored, held, more):
    first = summary(Findings(new=(RECORD,)), in_full=held, head="abc1234", model="m", summary="> It quotes.", **more)
    posted = stored(f"{first}\n\n<!-- codex-review:review v1 e30= -->")

    footer = entries.read_markdown(first, "footer")
    assert "Commit abc1234" in footer
    assert (entries.read_markdown(posted, "footer") or legacy.find_footer(posted)) == footer


def test_open_findings_come_first_and_closed_ones_are_collapsed_by_what_became_of_them():
    def finding(title, *decisions):
        return replace(RECORD, finding=replace(RECORD.finding, id=f"F-{title}", title=title), decisions=decisions)

    earlier = (
        finding("Skip", Decision(DecisionKind.DECLINED, Role.PERSON, "On purpose.", "ann")),
        finding("Wrong", Decision(DecisionKind.WITHDRAWN, Role.JUDGE, "The caller checks.")),
        finding("Open"),
    )
    shown, _, collapsed = summary(Findings(earlier=earlier)).partition("<details><summary>2 closed findings")
    assert "- ⬜ **Low:** Open · `a.py:1`" in shown and "Skip ·" not in shown
    assert "**Skipped**\n\n- Low: Skip · `a.py:1` <sub>id F-Skip</sub> · skipped by ann: On purpose." in collapsed
    assert "**Withdrawn**\n\n- Low: Wrong · `a.py:1` <sub>id F-Wrong</sub> · withdrawn by Codex" in collapsed


def test_an_outdated_summary_is_collapsed_and_its_findings_can_still_be_read():
    body = markdown.mark_outdated(summary(Findings(new=(RECORD,)), in_full=[RECORD.id]), "https://h/newer")
    shown, _, collapsed = body.partition("<details>")
    assert "https://h/newer" in shown and "A fault" not in shown and collapsed.endswith("</details>")
    assert entries.read_text(body, RECORD.id) == RECORD.finding.body


def test_a_finding_in_a_notebook_is_shown_by_its_cell_and_not_by_a_line():
    finding = replace(RECORD.finding, origin=Anchor("a.ipynb", 40, commit="abc"), cell=3)
    findings = Findings(new=(TrackedFinding.from_finding(finding),))
    assert "[`a.ipynb, cell 3`](https://h/blob/abc/a.ipynb)" in summary(findings)
    (shown,) = json.loads(json_output.as_json(Reviewed(report=Report(findings=findings))))["findings"]
    assert (shown["cell"], shown["line"]) == (3, None)
