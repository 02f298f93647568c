"""Placing a finding on its line, and following it."""

import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviewer.domain.change import Change, FileChange, Push, Version
from reviewer.domain.finding import Finding, TrackedFinding
from reviewer.files.patch import parse_patch
from reviewer.review.finder_answer import FinderAnswer, build_findings
from reviewer.review.locate.line_index import ChangeIndex
from reviewer.review.locate.placement import place_quote
from reviewer.review.locate.suggestions import can_apply
from reviewer.review.locate.tracker import Tracker
from reviewer.review.prompt.excerpts import slice_around_findings
from reviewer.support.errors import ReviewError


def version_with(*files, **more):
    return ChangeIndex(Change("", "", "", Version(str(hash(files)), "base"), files, **more), tree=None)


def one_file(patch, path="a.py"):
    return version_with(FileChange(path, "modified", path, "", parse_patch(patch)))


def new_file(lines):
    return one_file("\n".join([f"@@ -0,0 +1,{len(lines)} @@", *(f"+{line}" for line in lines)]))


def follow(listings, anchor):
    (record,) = Tracker(listings).locate(
        [TrackedFinding.from_finding(Finding("F-0000aaaa", anchor, "", "", "low", "bug"))]
    )
    return record.location


@given(st.text() | st.sampled_from(["a.py", "b/a.py", "./A.PY "]), st.none() | st.integers(), st.none() | st.text())
def test_whatever_a_model_says_is_placed_on_a_real_line_or_on_none(path, line, quote):
    listings = new_file(["0", "", "  0", "\u2028"])
    placed = place_quote(listings, path, line, quote)
    assert placed.anchor.line in (None, 1, 2, 3, 4)
    assert follow(listings, placed.anchor).line == placed.anchor.line
    assert not placed.is_on_changed_lines or placed.anchor.path == "a.py"


@given(st.lists(st.sampled_from(["@@ -1,2 +1,2 @@", "@@ -0,0 +1 @@", "@@ -3 +2,0 @@", "+a", "-b", " c", "", "\\ x"])))
def test_a_broken_patch_is_refused_or_numbered_in_sequence(patch_rows):
    try:
        hunks = parse_patch("\n".join(patch_rows))
    except ReviewError as error:
        assert error.kind == "too_large"
        return
    for hunk in hunks:
        for side in ("old", "new"):
            numbers = [line.number(side) for line in hunk.lines if line.number(side)]
            assert not numbers or numbers == list(range(numbers[0], numbers[-1] + 1))


@pytest.mark.parametrize("seed", range(40))
def test_a_finding_follows_its_own_copy_of_a_repeated_line(seed):
    rng = random.Random(seed)

    def block(name):
        return [f"def {name}():", f"    start_{name}()", "    return None", f"# end of {name}", f"use({name})"]

    def build(names):
        return new_file([line for name in names for line in block(name)])

    names = [f"f{number}" for number in range(rng.randint(2, 6))]
    chosen = rng.choice(names)
    anchor = place_quote(build(names), "a.py", names.index(chosen) * 5 + 3, "return None").anchor
    later = [*names, *(f"g{number}" for number in range(rng.randint(0, 3)))]
    rng.shuffle(later)

    assert follow(build(later), anchor).line == later.index(chosen) * 5 + 3
    assert follow(build([name for name in names if name != chosen]), anchor).line is None


@pytest.mark.parametrize(("given", "expected"), [(2, ("old", 1)), (39, ("new", 40)), (12, ("new", 40))])
def test_moved_code_is_placed_at_its_new_location_unless_the_line_number_is_near_the_old(given, expected):
    anchor = place_quote(
        one_file("@@ -1,2 +1 @@\n-check()\n a\n@@ -40 +39,2 @@\n b\n+check()"), "a.py", given, "check()"
    ).anchor
    assert (anchor.side, anchor.line) == expected


def test_a_finding_follows_a_renamed_file():
    anchor = replace(place_quote(new_file(["a", "b"]), "a.py", 2, "b").anchor, path="old.py")
    file = FileChange("new.py", "renamed", "old.py", "", parse_patch("@@ -1,2 +1,3 @@\n+z\n a\n b"))
    followed = follow(version_with(file, renames={"old.py": "new.py"}), anchor)
    assert (followed.path, followed.line) == ("new.py", 3)


ROWS = [f"rate_{n} = lookup(table, {n})" for n in range(1, 10)]


@pytest.mark.parametrize(
    ("replacement", "lines"),
    [
        ([f"{ROWS[4]}  # noqa"], [5]),
        (["rate_5 = lookup(", "table, 5)"], [5, 6]),
        ([], []),
        (["if a:", f"  {ROWS[4]}"], [6]),
    ],
    ids=["edited", "wrapped", "deleted, beside look-alikes", "re-indented"],
)
def test_a_finding_follows_the_diff_of_a_push(replacement, lines):
    before = new_file(ROWS)
    anchor = place_quote(before, "a.py", 5, ROWS[4]).anchor
    patch = "\n".join([f"@@ -5 +5,{len(replacement)} @@", f"-{ROWS[4]}", *(f"+{line}" for line in replacement)])
    push = Push(before.change.version, frozenset(), {}, between_heads=one_file(patch).change.files)
    after = version_with(*new_file([*ROWS[:4], *replacement, *ROWS[5:]]).change.files, push=push)
    assert list(follow(after, anchor).line_numbers) == lines


def test_a_deleted_finding_does_not_jump_to_an_equal_line_that_was_there_before():
    anchor = place_quote(new_file(["f()", "return"]), "a.py", 2, "return").anchor
    diff = one_file("@@ -1,4 +1,2 @@\n-f()\n-return\n g()\n return").change.files
    push = Push(Version(anchor.commit, "base"), frozenset(), {}, between_heads=diff)
    assert follow(version_with(*new_file(["g()", "return"]).change.files, push=push), anchor).is_gone


PATCH = "@@ -1,3 +1,6 @@\n top = 1\n-gone = 1\n+def f():\n+    return 1\n+s = 'caf\ufffd'\n+a\rb\n end = 1"


@pytest.mark.parametrize(
    ("quote", "suggestion", "offered"),
    [
        ("    return 1", "    return 2", True),
        ("return 1", "    return 2", True),
        ("    return 1", "        return 1", True),
        ("def f():\n    return 1", "def f():\n    return 2", True),
        ("    return 1", "return 2", False),
        ("return 1", "return 2", False),
        ("def f():\nreturn 1", "def f():\nreturn 2", False),
        ("2 +def f():", "2 +def g():", False),
        ("+def f():", "+def g():", False),
        ("\ndef f():", "\ndef g():", False),
        ("def f():", "def f():", False),
        ("gone = 1", "gone = 2", False),
        ("top = 1", "top = 2", False),
        ("s = 'caf\ufffd'", "s = 'cafe'", False),
        ("a\rb", "a\rc", False),
        ("return", "yield", False),
    ],
)
def test_a_suggestion_is_offered_only_where_committing_it_is_safe(quote, suggestion, offered):
    assert can_apply(suggestion, quote, place_quote(one_file(PATCH), "a.py", None, quote)) is offered


def added(path, *lines):
    patch = "\n".join([f"@@ -0,0 +1,{len(lines)} @@", *(f"+{line}" for line in lines)])
    return FileChange(path, "added", path, "", parse_patch(patch))


@pytest.mark.parametrize(
    ("path", "line", "quote", "expected"),
    [
        ("sweep.py", 1, "drop()", "src/jobs/sweep.py:1"),
        ("jobs/Sweep.py:1", None, "drop()", "src/jobs/sweep.py:1"),
        ("/home/runner/work/shop/src/jobs/sweep.py", 1, "drop()", "src/jobs/sweep.py:1"),
        ("C:\\shop\\src\\jobs\\sweep.py", 1, None, "src/jobs/sweep.py:1"),
        ("shop/src/jobs/sweep.py", 1, "drop()", "src/jobs/sweep.py:1"),
        ("util.py", 1, "only_in_y()", "y/util.py:1"),
        ("util.py", 1, "at_the_root()", "util.py:1"),
        ("util.py", 2, "in_both()", "util.py"),
        ("x/util.py", 1, "only_in_y()", "x/util.py"),
        ("x/util.py", 1, "at_the_root()", "x/util.py"),
        ("lib/util.py", 1, None, "lib/util.py"),
        ("weep.py", 1, "drop()", "weep.py"),
    ],
)
def test_a_path_with_too_few_or_too_many_folders_is_placed_by_its_quote(path, line, quote, expected):
    listings = version_with(
        added("src/jobs/sweep.py", "drop()"),
        added("util.py", "at_the_root()"),
        added("x/util.py", "only_in_x()", "in_both()"),
        added("y/util.py", "only_in_y()", "in_both()"),
    )
    assert str(place_quote(listings, path, line, quote).anchor) == expected


@pytest.mark.parametrize(
    ("suggestion", "offered"),
    [
        ("  total = sum(xs);\n  use(total, 2);", False),
        ("  use(total, 2);\n}", False),
        ("  if (a) {\n    total = sum(xs);\n  }\n  use(total, 2);", False),
        ("  if (total) {\n    use(total);\n  }", True),
    ],
)
def test_a_suggestion_that_would_duplicate_a_neighbouring_line_is_not_offered(suggestion, offered):
    listings = new_file(["function f() {", "  total = sum(xs);", "", "  use(total);", "}"])
    assert can_apply(suggestion, "  use(total);", place_quote(listings, "a.py", 4, "  use(total);")) is offered


@pytest.mark.parametrize(("quote", "line", "cell"), [("a = 1", 2, 1), ("gone = 1", 4, 2), (None, 4, 2)])
def test_a_location_in_a_notebook_has_its_cell_number(quote, line, cell):
    hunks = parse_patch("@@ -1,5 +1,4 @@\n # %%\n a = 1\n # %%\n-gone = 1\n b = 1")
    listings = version_with(FileChange("a.ipynb", "modified", "a.ipynb", "", hunks, cells=(1, 3)))
    assert place_quote(listings, "a.ipynb", line, quote).anchor.cell == cell


def test_the_most_severe_duplicate_is_kept_however_its_path_is_spelt():
    report = {"line": 1, "quote": "run()", "title": "It fails", "body": "b", "category": "bug", "suggestion": None}
    reports = [report | {"path": "./a.py", "severity": "low"}, report | {"path": "a.py", "severity": "high"}]
    answer = FinderAnswer.model_validate({"summary": "s", "findings": reports})
    (finding,) = build_findings([answer], new_file(["run()"]), taken_ids=())
    assert finding.severity == "high"


def test_the_lines_near_a_finding_include_those_that_it_replaced_far_below_their_old_number():
    listings = one_file("@@ -2,2 +502,2 @@\n start()\n-check()\n+skip()")
    anchor = place_quote(listings, "a.py", 503, "skip()").anchor
    record = TrackedFinding.from_finding(Finding("F-0000aaaa", anchor, "", "", "low", "bug"))
    (nearby,) = slice_around_findings(listings.change.files, [record])
    assert [line.text for hunk in nearby.hunks for line in hunk.lines] == ["start()", "check()", "skip()"]
