"""Writes what people read on GitHub: the summary, the error comment and the job summary."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from reviewer.domain.coverage import Coverage, LeftOut, Status, Unread
from reviewer.domain.finding import TrackedFinding, sort_by_worth, split_minor
from reviewer.domain.result import Report, RunResult, Skipped
from reviewer.domain.review import Dropped, Findings
from reviewer.report import entries, phrases
from reviewer.report.escape import MARKER_PREFIX, code_span, escape_inline, escape_markdown
from reviewer.support.text import count, limit_rows

_JOB_SUMMARY_BYTES = 1_000_000
_NOTES_CHARACTERS = 10_000
_HEADINGS_CHARACTERS = 800  # for the lists' headings, the hidden markers, and the lines that say what did not fit
_OUTDATED = f"<!-- {MARKER_PREFIX}superseded -->"
_HOW_TO_ANSWER = (
    "<sub>To answer a finding, push a fix, reply in its thread, or name its id in a comment. To dismiss one, comment "
    "`Skipped {id}: your reason`. For more, comment `/codex-review help`.</sub>"
)
_HOW_TO_ANSWER_ON_FORK = (
    "<sub>Only maintainers can answer a finding or ask for a review. If you have no write access, push a fix or ask a "
    "maintainer. Maintainers can reply in a finding's thread, name its id in a comment, or comment "
    "`/codex-review help`.</sub>"
)


def summary(
    report: Report,
    *,
    status: Status,
    repository_url: str,
    in_full: Collection[str],
    room: int,
    footer: str | None = None,
    is_fork: bool = False,
) -> str:
    """Returns the summary for a pull request, in about `room` characters.

    The findings whose ids are `in_full` are written with their text, whatever the room. Pass the `footer` of the posted
    summary to keep its list of files and its notes.
    """
    top = _heading_and_description(report, status)
    how_to_answer = ""
    if still_open := report.findings.open:
        how_to_answer = _HOW_TO_ANSWER_ON_FORK if is_fork else _HOW_TO_ANSWER.format(id=still_open[-1].id)
    texts = {}
    for record in report.findings.all:
        if record.id in in_full:
            texts[record.id] = entries.full_entry(record, report, repository_url)
    room -= _length([*top, *texts.values(), how_to_answer]) + _HEADINGS_CHARACTERS
    if footer is None:
        footer = _footer(report, room=room, notes_room=_NOTES_CHARACTERS)
    texts |= _other_entries(report, repository_url, in_full, room - len(footer))
    return _join(
        [*top, *_list_findings(report.findings, texts), how_to_answer, entries.enclose(entries.FOOTER, footer)]
    )


def further_findings(records: Sequence[TrackedFinding], report: Report, repository_url: str) -> str:
    """Returns a page of the findings for whose text the summary has no room."""

    def as_list(group: Sequence[TrackedFinding]) -> str:
        return "\n".join(entries.full_entry(record, report, repository_url) for record in group)

    major, minor = split_minor(records)
    heading = f"### Codex review: more findings on {report.head[:7]}"
    return _join([heading, as_list(major), _collapse(_title_minor(minor), as_list(minor))])


def mark_outdated(body: str, newer_url: str) -> str:
    """Returns an older summary collapsed, below a link to the newest one."""
    pointer = f"**Outdated.** See [the latest summary]({newer_url}) for the state of each finding."
    return _join([_OUTDATED, pointer, _collapse("Show this earlier summary", body)])


def is_outdated(body: str) -> bool:
    """True if the summary is already marked as outdated."""
    return _OUTDATED in body


def error_comment(result: RunResult, run_url: str, review_stands: bool = False) -> str:
    """Returns the comment that says what went wrong and what to do. `review_stands` if the review is unaffected."""
    report = result.report
    heading = f"### Codex review of {report.head[:7]}" if report.head else "### Codex review"
    if not review_stands:
        heading += f": {result.status}, so the pull request is not labelled"
    elif report.head:
        heading += ": this run failed, but the earlier review still applies"
    else:
        heading += ": a comment could not be answered"
    files = _list_files_not_read(report.coverage, 9000)
    return _join([heading, *_explain(result, run_url), *files, *_list_notes(report.notes, _NOTES_CHARACTERS)])


def full_report(result: RunResult, *, repository_url: str = "", run_url: str = "", seconds: float = 0.0) -> str:
    """Returns everything that the run found, with every text. It is the job summary, and `--format markdown`."""
    usage = phrases.describe_usage(result.report.usage, seconds)
    text = _join([_full_report(result, repository_url, run_url, room=900_000), usage])
    if len(text.encode()) > _JOB_SUMMARY_BYTES:  # GitHub counts bytes, and a character takes up to four
        text = _join([_full_report(result, repository_url, run_url, room=200_000), usage])
    return f"{text}\n"


def _full_report(result: RunResult, repository_url: str, run_url: str, room: int) -> str:
    report = result.report
    texts = {}
    room_left = room
    for record in sort_by_worth(report.findings.all):
        text = entries.full_entry(record, report, repository_url)
        if room_left - len(text) > room // 3:
            texts[record.id] = text
            room_left -= len(text) + 2
    footer = _footer(report, room=room_left, notes_room=room // 4)
    texts |= _other_entries(report, repository_url, texts, room_left - len(footer))
    heading, *description = _heading_and_description(report, result.status)
    blocks = [heading, *_explain(result, run_url), *description, *_list_findings(report.findings, texts), footer]
    blocks += _list_dropped("Dropped after a second check", report.findings.refuted, room // 25)
    blocks += _list_dropped("Dropped as repeats", report.findings.repeats, room // 25)
    return re.sub(rf" *<!-- {MARKER_PREFIX}[^>]*-->", "", _join(blocks))


def _heading_and_description(report: Report, status: Status) -> list[str]:
    blocks = [f"### Codex review: {phrases.headline(status, report.findings)}"]
    if report.summary:
        blocks.append(entries.enclose(entries.SUMMARY, escape_markdown(report.summary)))
    return blocks


def _other_entries(report: Report, repository_url: str, in_full: Collection[str], room: int) -> dict[str, str]:
    """Returns the entries of the findings whose text is in another post, by id. If room is short, all get shorter."""
    records = [record for record in sort_by_worth(report.findings.all) if record.id not in in_full]
    records.sort(key=lambda record: record.state != "open")
    linked = {}
    minor_in_full = {}
    for record in records:
        linked[record.id] = entries.entry(record, report, repository_url)
        if record.finding.is_minor and record.state == "open":  # it has no thread to link to, and is collapsed anyway
            minor_in_full[record.id] = entries.full_entry(record, report, repository_url)
    for texts in (linked | minor_in_full, linked):
        if _length(texts.values()) <= room:
            return texts
    return dict(zip(linked, limit_rows((entries.short_entry(record) for record in records), room), strict=False))


def _list_findings(findings: Findings, texts: Mapping[str, str]) -> list[str]:
    """Lists the open findings first. The minor and the closed ones are collapsed."""
    listed = sort_by_worth(record for record in findings.all if record.id in texts)
    major, minor = split_minor(record for record in listed if record.state == "open")
    closed = [record for record in listed if record.state != "open"]
    new_ids = {record.id for record in findings.new}

    def in_groups(records: Sequence[TrackedFinding]) -> str:
        groups: dict[str, list[str]] = {"New": [], "Still open": [], "Fixed": [], "Skipped": [], "Withdrawn": []}
        for record in records:
            name = phrases.name_group(record)
            if record.state == "open":
                name = "New" if record.id in new_ids else "Still open"
            groups[name].append(texts[record.id])
        blocks = []
        for name, rows in groups.items():
            if rows and (findings.earlier or name != "New"):
                blocks.append(f"**{name}**")
            blocks.append("\n".join(rows))
        return _join(blocks)

    blocks = [
        in_groups(major),
        _collapse(_title_minor(minor), in_groups(minor)),
        _collapse(count(len(closed), "closed finding"), in_groups(closed)),
    ]
    if unlisted := len(findings.all) - len(texts):
        blocks.append(f"{count(unlisted, 'more finding')} did not fit in this list. Each has its text in another post.")
    return blocks


def _title_minor(records: Sequence[TrackedFinding]) -> str:
    return f"{count(len(records), 'minor finding')} (probably not worth fixing)"


def _footer(report: Report, *, room: int, notes_room: int) -> str:
    """Returns the files that were not read, the notes and the facts. It leaves most of `room` to the findings."""
    facts = []
    if report.head:
        facts.append(f"Commit {report.head[:7]}")
    if report.model:
        facts.append(code_span(report.model))
    facts += phrases.describe_work(report, code_span)
    end = [*_list_notes(report.notes, notes_room), f"<sub>{' · '.join(facts)}</sub>" if facts else ""]
    return _join([*_list_files_not_read(report.coverage, (room - _length(end)) // 3), *end])


def _list_notes(notes: Sequence[str], room: int) -> list[str]:
    rows = limit_rows((f"> {escape_inline(note)}" for note in notes), room)
    if more := len(notes) - len(rows):
        rows.append(f"> See the job summary or the JSON for {count(more, 'more note')}.")
    return rows


def _list_files_not_read(coverage: Coverage, room: int) -> list[str]:
    blocks = []
    if coverage.unread:
        blocks.append(f"**Not read, so not reviewed**\n\n{_list_files(coverage.unread, room * 2 // 3)}")
    title = f"{count(len(coverage.left_out), 'file')} left out of the review on purpose"
    return [*blocks, _collapse(title, _list_files(coverage.left_out, room // 3))]


def _list_files(files: Sequence[LeftOut | Unread], room: int) -> str:
    by_reason: dict[str, list[str]] = {}
    for file in files:
        by_reason.setdefault(file.reason, []).append(f"{code_span(file.path)},")
    rows = []
    for reason, paths in by_reason.items():
        named = limit_rows(paths, room // len(by_reason) - len(reason))
        if more := len(paths) - len(named):
            named.append(f"and {more:,} more")
        rows.append(
            f"- {escape_inline(reason[:1].upper() + reason[1:].rstrip('.'))}: {' '.join(named).removesuffix(',')}"
        )
    return "\n".join(rows)


def _list_dropped(title: str, dropped: Sequence[Dropped], room: int) -> list[str]:
    if not dropped:
        return []
    rows = limit_rows((f"{entries.short_entry(record)} · {escape_inline(reason)}" for record, reason in dropped), room)
    if more := len(dropped) - len(rows):
        rows.append(f"- and {more:,} more")
    return [f"**{title}**", "\n".join(rows)]


def _explain(result: RunResult, run_url: str) -> list[str]:
    """Says why the run reviewed nothing, or what went wrong and what to do."""
    if isinstance(result, Skipped):
        return [escape_inline(result.reason)]
    if not (error := result.error):
        return []
    again = f"Then [re-run the job]({run_url}) from the Actions tab." if run_url else "Then run the review again."
    return [
        f"{escape_inline(error.cause)} (Error: {code_span(error.kind)})",
        f"**What to do:** {escape_inline(error.advice)} {again}",
    ]


def _collapse(title: str, text: str) -> str:
    """Returns a section that the reader can expand, or "" if it would be empty."""
    return f"<details><summary>{title}</summary>\n\n{text}\n\n</details>" if text else ""


def _join(blocks: Iterable[str]) -> str:
    return "\n\n".join(block for block in blocks if block)


def _length(blocks: Iterable[str]) -> int:
    return sum(len(block) + 2 for block in blocks)
