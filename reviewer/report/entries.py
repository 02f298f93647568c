"""Writes one finding in Markdown, as a comment on its line or as an entry in a list, and reads its text back."""

import re
from urllib.parse import quote

from reviewer.domain.decision import Decision, DecisionKind
from reviewer.domain.finding import Finding, TrackedFinding
from reviewer.domain.result import Report
from reviewer.report import phrases
from reviewer.report.escape import (
    MARKER_PREFIX,
    code_block,
    code_span,
    escape_code,
    escape_inline,
    escape_markdown,
    unescape_markdown,
)
from reviewer.support.text import count

# The names of the texts that later runs read back from a summary. A finding's text is named by its id.
SUMMARY = "summary"
FOOTER = "footer"

_ICONS = {"critical": "🟥", "high": "🟧", "medium": "🟨", "low": "⬜"}
_HOW_TO_ANSWER = "Push a fix to close this. Maintainers can also reply here, or dismiss it with `Skipped: your reason`."
_REPLIES = {
    DecisionKind.FIXED: "**Fixed** as of {commit}.",
    DecisionKind.WITHDRAWN: "**Withdrawn.** This finding does not apply to {commit}.",
    DecisionKind.REOPENED: "**Reopened.** This finding applies to {commit}.",
}


def enclose(name: str, markdown: str) -> str:
    """Puts hidden markers around a text, so that a later run can read it back."""
    return f"<!-- {MARKER_PREFIX}text {name} -->\n{markdown}\n<!-- {MARKER_PREFIX}end -->"


def read_markdown(body: str, name: str) -> str | None:
    """Returns the Markdown that `enclose` was given, or None if the post has no text of this name."""
    _, found, rest = body.replace("\r\n", "\n").partition(f"<!-- {MARKER_PREFIX}text {name} -->")
    if not found:
        return None
    return rest.partition(f"<!-- {MARKER_PREFIX}")[0].strip()


def read_text(body: str, name: str) -> str:
    """Returns an enclosed text as it was before it was escaped, or "" if the post has none of this name."""
    before, _, rest = body.replace("\r\n", "\n").partition(f"<!-- {MARKER_PREFIX}text {name} -->")
    text = rest.partition(f"<!-- {MARKER_PREFIX}")[0]
    if before.endswith("\n  "):  # it is indented in a list
        text = text.replace("\n  ", "\n")
    return unescape_markdown(text).strip()


def read_suggestion(body: str, id_: str) -> str | None:
    """Returns a posted finding's suggested code, if it has any."""
    return "\n".join(read_text(body, f"{id_}:code").split("\n")[1:-1]) or None


def line_comment(record: TrackedFinding) -> str:
    """Returns the comment that is posted on the finding's line."""
    finding = record.finding
    heading = f"{_ICONS[finding.severity]} **{finding.severity.title()}:** {escape_inline(finding.title)}"
    decision = escape_inline(phrases.describe_decision(record))
    facts = [phrases.name_category(finding.category), decision, f"id {finding.id}", _HOW_TO_ANSWER]
    footer = " · ".join(fact for fact in facts if fact)
    return f"{heading}\n\n{_explanation(finding, is_on_its_line=True)}\n\n<sub>{footer}</sub>"


def decision_reply(decision: Decision) -> str:
    """Returns the reply that announces one of the judge's decisions in a finding's thread."""
    return f"{_REPLIES[decision.kind].format(commit=decision.commit[:7])} {escape_inline(decision.reason)}"


def short_entry(record: TrackedFinding, link: str = "") -> str:
    """Returns a list item with the finding's severity, title and place. Only an open one is coloured and bold."""
    finding = record.finding
    severity = f"{finding.severity.title()}:"
    if record.state == "open":
        severity = f"{_ICONS[finding.severity]} **{severity}**"
    place = f"[{code_span(record.location_text)}]({link})" if link else code_span(record.location_text)
    place += phrases.side_note(record.location)
    if finding.other_places:
        place += f" (and {count(len(finding.other_places), 'more place')})"
    return f"- {severity} {escape_inline(finding.title)} · {place} <sub>id {finding.id}</sub>"


def entry(record: TrackedFinding, report: Report, repository_url: str) -> str:
    """Returns a list item with a link, and with the latest decision on the finding."""
    item = short_entry(record, _link(record, report, repository_url))
    if decision := phrases.describe_decision(record):
        return f"{item} · {escape_inline(decision)}"
    return item


def full_entry(record: TrackedFinding, report: Report, repository_url: str) -> str:
    """Returns a list item that also holds the finding's body and suggestion."""
    rows = [entry(record, report, repository_url)]
    if record.finding.body or record.finding.suggestion:
        rows.append("")
        rows += [f"  {row}" for row in _explanation(record.finding, is_on_its_line=False).split("\n")]
    return "\n".join(rows)


def _explanation(finding: Finding, is_on_its_line: bool) -> str:
    blocks = [enclose(finding.id, escape_markdown(finding.body))]
    if finding.suggestion:
        can_commit = is_on_its_line and finding.is_applicable and escape_code(finding.suggestion) == finding.suggestion
        if not can_commit:  # GitHub gives a suggestion that can be committed its own heading
            blocks.append("Suggested change:")
        blocks.append(enclose(f"{finding.id}:code", code_block(finding.suggestion, "suggestion" if can_commit else "")))
    return "\n\n".join(blocks)


def _link(record: TrackedFinding, report: Report, repository_url: str) -> str:
    """Returns the URL of the finding's thread, or else of its code, or else ""."""
    if record.url and record.has_thread:
        return record.url
    location = record.location
    commit = location.commit
    path = location.path
    if location.side == "old":
        commit = report.merge_base
        path = report.link_targets.old_paths.get(path, path)
    # A model may name a path that does not exist.
    exists = location.line or (path in report.link_targets.existing_paths and not location.quote)
    if not (repository_url and commit and exists):
        return ""
    url = f"{repository_url}/blob/{commit}/{quote(path)}"
    if record.cell or not location.line:
        return url
    if re.search(r"\.(md|rst|adoc|ipynb)$", path):  # GitHub would render it, without line numbers
        url += "?plain=1"
    if location.length == 1:
        return f"{url}#L{location.line}"
    return f"{url}#L{location.line}-L{location.end_line}"
