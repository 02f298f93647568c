"""Markers round-trip, damage never crashes their reader, and what version 1 posted is read for good."""

import base64
import json
import zlib
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviewer.config.settings import DEFAULT_LABEL, Settings, settings_digest
from reviewer.domain.change import Change, FileChange, Version
from reviewer.domain.finding import Anchor, Finding, JudgeStatus, TrackedFinding
from reviewer.domain.history import ReadBitmap
from reviewer.domain.identity import finding_id
from reviewer.files.patch import parse_patch
from reviewer.github.models import Post, PullPosition, PullRequest, Thread
from reviewer.pull.state.legacy import FixedMarker, OldReviewMarker
from reviewer.pull.state.markers import ErrorMarker, FindingsMarker, ReviewMarker
from reviewer.pull.state.pull_state import parse_state
from reviewer.pull.state.summaries import Job
from reviewer.pull.state.trust import Trust
from reviewer.report import json_output, markdown

# Whole bodies as version 1 posted them. Never regenerate this file: a new version gets one of its own.
V1 = (Path(__file__).parents[1] / "support/samples/markers_v1.json").read_text(encoding="utf-8")
KINDS = (ReviewMarker, FindingsMarker, FixedMarker, ErrorMarker)

numbers = st.integers(1, 10**6)
anchors = st.builds(
    Anchor, st.text(), st.none() | numbers, st.sampled_from(["old", "new"]), st.tuples(st.text()), numbers
)
findings = st.builds(
    Finding, st.just("F-0123abcd"), anchors, st.text(), st.just(""), st.just("low"), st.just("edge_case")
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["F-4cf8cad3", "x"]), inner),
    max_leaves=4,
)


def sample(change_body=lambda body: body):
    def posts(items):
        return tuple(Post(i["id"], change_body(i["body"]), "", str(i["id"]), i["author"], False) for i in items)

    held = json.loads(V1)
    pull = PullRequest(
        PullPosition("OPEN", held["head"], "main"),
        comments=posts(held["comments"]),
        reviews=posts(held["reviews"]),
        threads=tuple(Thread("T", posts(thread), None, False) for thread in held["threads"]),
    )
    trust, job = Trust(maintainers=frozenset({"dev"})), Job(DEFAULT_LABEL, settings_digest(Settings()))
    state = parse_state(pull, trust, job)
    return replace(state, merge_base=state.summary.marker.merge_base if state.summary else "")


def packed(kind, payload):
    return f"<!-- codex-review:{kind} v1 {base64.b64encode(zlib.compress(payload)).decode()} -->"


def use(state):
    """All that is done with a pull request's state. Returns how many findings it holds."""
    if checkpoint := state.checkpoint:
        checkpoint.read.unchanged_in(Change("", "", "", checkpoint.version), checkpoint.version)
    assert markdown.full_report(state.result, repository_url="https://github.test").startswith("### Codex review")
    return len(json.loads(json_output.as_json(state.result))["findings"])


def test_version_1_findings_are_read():
    found = sample().findings.earlier
    assert [(r.id, str(r.location), r.finding.severity, r.finding.title, r.kind) for r in found] == [
        ("F-32c20437", "b.py:1", "critical", "Calls a missing function", "fixed"),
        ("F-4cf8cad3", "deploy.py:9", "high", "Boundary is off by one", "reopened"),
        ("F-4e3543a4", "deploy.py", "low", "No test at 15:00", None),
    ]
    fixed, on_a_line, in_the_summary = found
    assert (fixed.decision.reason, on_a_line.decision.reason) == (
        "Read the code.",
        "answered as fixed, but it still holds",
    )
    assert on_a_line.location.quote == ("return day == FRIDAY and hour > CUTOFF_HOUR",)
    assert on_a_line.finding.suggestion == "    return day == FRIDAY and hour >= CUTOFF_HOUR"
    assert (in_the_summary.finding.body, in_the_summary.check) == ("Ask @qa for a `<case>`.", JudgeStatus.ANSWERED)


def test_ids_are_made_as_version_1_made_them():
    for record in sample().findings.earlier:
        assert finding_id(record.finding.origin, record.finding.title, taken=()) == record.id


def test_version_1_still_proves_what_was_read():
    now = sample()
    checkpoint = now.checkpoint
    assert now.qualifies_for_label
    assert (now.report.summary, now.summary.marker.usage.input_tokens) == ("Summary from the model.", 2433)
    for patch, unchanged in (("+fine()", {"b.py"}), ("+other()", set())):
        file = FileChange("b.py", "added", "b.py", "", parse_patch(f"@@ -0,0 +1 @@\n{patch}"))
        change = Change("", "", "new", Version("new", "rebased"), (file,))
        assert checkpoint.read.unchanged_in(change, checkpoint.version) == unchanged


def test_version_1_notice_is_read():
    (notice,) = sample().error_comments
    marker = ErrorMarker.parse(notice.body)
    assert (marker.head[:7], marker.status, marker.error) == ("78fca7b", "failed", "missing_key")


@given(findings, st.text(), st.text())
def test_a_marker_round_trips_inside_any_text(finding, before, after):
    for marker in (FindingsMarker.from_records([TrackedFinding.from_finding(finding)]), FixedMarker(reason=before)):
        assert type(marker).parse(f"{before}\n{marker}{after}") == marker
        assert str(marker).isascii() and str(marker).count("--") == 2
    assert (
        FindingsMarker.from_records([TrackedFinding.from_finding(finding)]).findings[0].to_origin("") == finding.origin
    )


@given(st.integers(0, 1500), st.integers(0, 40), st.text(max_size=4))
def test_damaged_bodies_are_read_without_a_crash_and_never_hide_a_loss(from_end, length, filler):
    def damage(body):
        at = max(0, len(body) - from_end)
        return body[:at] + filler + body[at + length :]

    now = sample(damage)
    assert use(now) == 3 or not now.qualifies_for_label


@given(
    st.sampled_from(
        [*ReviewMarker.model_fields, *OldReviewMarker.model_fields, "id", "path", "line", "length", "around", "quote"]
    ),
    values,
)
def test_any_value_in_any_field_is_read_without_a_crash(field, value):
    def tamper(body):
        for kind in KINDS:
            if marker := kind.parse(body):
                fields = marker.model_dump(mode="json")
                (fields["findings"][0] if kind is FindingsMarker else fields)[field] = value
                body = packed(kind.kind, json.dumps(fields).encode()) + body
        return body

    assert use(sample(tamper)) <= 3


@pytest.mark.parametrize(
    "payload", [b"", b"\xff", b"[" * 100_000, b'{"reason": "%s"}' % (b"x" * 3_000_000)], ids=lambda p: str(len(p))
)
def test_a_payload_that_is_no_json_or_too_large_is_unreadable(payload):
    body = packed("fixed", payload)
    assert FixedMarker.is_in(body) and FixedMarker.parse(body) is None


def test_a_field_from_a_later_release_is_ignored():
    assert FixedMarker.parse(packed("fixed", b'{"reason": "Gone.", "later": 1}')) == FixedMarker(reason="Gone.")


def test_what_was_read_of_50000_files_fits_a_marker_and_no_other_list_of_files():
    paths = frozenset(f"src/{n}.py" for n in range(50_000))
    read = frozenset(path for path in paths if zlib.crc32(path.encode()) % 2)
    version, bits = Version("head", "base"), ReadBitmap.from_paths(paths, read)
    assert len(bits.packed) < 12_000
    assert bits.unchanged_in(Change("", "", "", version, paths=paths), version) == read
    assert not bits.unchanged_in(Change("", "", "", version, paths=paths | {"a.py"}), version)
