"""Every number that the model or GitHub is given belongs to its line, whatever the file holds."""

import random

import pytest

from reviewer.domain.finding import Finding, TrackedFinding
from reviewer.github.files import SIDE_NAMES, GitHubDiff, ListedFile
from reviewer.review import chunks
from reviewer.review.locate.line_index import ChangeIndex
from reviewer.review.locate.placement import place_quote
from reviewer.review.locate.tracker import Tracker
from reviewer.review.prompt.find_prompt import FindPrompt
from tests.support.fakes.repo import hunk_at
from tests.support.local_review import change_and_tree, rows

AWKWARD = [
    b"", b" ", b"\t", b"}", b"    return x", b"\r", b"lone\rreturn", b"\x0c", b"page\x0cbreak", b"v\x0bt\x1cs",
    "sep\u2028ara\u2029tor\x85".encode(), "\ufeffmark".encode(), "café".encode("latin-1"), b"\xe2\x82",
    "cafe\u0301 🙂".encode(), b"-- a/file", b"++ b/file", b"--- a/file", b"+++ b/file", b"@@ -1,2 +1,2 @@",
    b"diff --git a/1 b/1", b"\\ No newline at end of file", b"Binary files a/0 and b/0 differ", b"-- ", b"+", b"-",
    b"7 +forged", b"File: other.py (added)", b"</diff>", b"... gap",
]  # fmt: skip


def random_line(rng):
    roll = rng.random()
    if roll < 0.35:
        return rng.choice(AWKWARD)
    return b"def f%d():" % rng.randrange(10**6) if roll < 0.42 else b"    x = %d" % rng.randrange(10**6)


def random_pair(rng):
    old = [random_line(rng) for _ in range(rng.choice([0, 1, 5, 40, 120]))]
    new = list(old)
    for _ in range(rng.randint(1, 5)):
        at = rng.randint(0, len(new))
        new[at : at + rng.randint(0, 4)] = [random_line(rng) for _ in range(rng.randint(0, 6))]
    ending, start = rng.choice([b"\n", b"\n", b"\r\n"]), rng.choice([b"", b"", b"\xef\xbb\xbf"])
    return [start + ending.join(lines) + rng.choice([ending, ending, b""]) for lines in (old, new)]


def lines_of(content):
    return content.decode("utf-8-sig", errors="replace").removesuffix("\n").split("\n") if content else []


def open_random_pull(world, rng, count):
    pairs = {f"src/file{number}.py": random_pair(rng) for number in range(count)}
    world.open_pull(*({path: pair[side] for path, pair in pairs.items()} for side in (0, 1)))
    return {path: [*map(lines_of, pair)] for path, pair in pairs.items()}


def assert_true_and_whole(text, files):
    sent = {path: {"+": set(), "-": set(), " ": set()} for path in files}
    for path, mark, number, code in rows(text):
        assert files[path][mark != "-"][number - 1] == code, (path, mark, number)
        assert mark == " " or number not in sent[path][mark], "a changed line was sent twice"
        sent[path][mark].add(number)
    for path, (old, new) in files.items():  # without the lines sent as changed, nothing differs
        rest_of_old = [line for number, line in enumerate(old, 1) if number not in sent[path]["-"]]
        assert rest_of_old == [line for number, line in enumerate(new, 1) if number not in sent[path]["+"]], path


@pytest.mark.parametrize("seed", range(3))
def test_line_numbers_are_right_and_no_changed_line_is_lost_however_the_change_is_split(world, monkeypatch, seed):
    rng = random.Random(seed)
    files = open_random_pull(world, rng, 60)
    change, tree = change_and_tree(world.repo.path, "main...feature")
    briefing = FindPrompt(change, tree, "")
    for part_bytes in (80_000, 900):
        monkeypatch.setattr(chunks, "CHUNK_BYTES", part_bytes)
        planned = chunks.plan_chunks(change.files, rng.choice([0, 10**9]))
        for _ in range(2):
            planned = [
                half for part in planned for half in (chunks.split_chunk(part) if rng.random() < 0.5 else [part])
            ]
        assert_true_and_whole("\n".join(briefing.build_chunk_request(part).input for part in planned), files)


def test_the_action_shows_the_right_line_numbers_and_comments_on_the_quoted_lines(world):
    rng = random.Random(7)
    files = open_random_pull(world, rng, 60)
    expected = set()
    for path, (old, new) in files.items():
        for side, mine, other in (("RIGHT", new, old), ("LEFT", old, new)):
            theirs = {line.strip("\ufeff \r") for line in other}
            own = [n for n, line in enumerate(mine, 1) if line.startswith("    x =") and line.strip() not in theirs]
            for number in own[:1]:
                world.model.plant(path, rng.choice([None, 1, 999]), mine[number - 1].strip(), f"{side} of {path}")
                expected.add((path, side, number))

    run = world.action(verify=False, max_comments=200)

    assert run.outcome == ("reviewed", None)
    assert_true_and_whole(world.model.prompts(), files)
    assert len(expected) > 50
    assert {(comment["path"], comment["side"], comment["line"]) for comment in world.inline} == expected


@pytest.mark.parametrize("seed", range(3))
def test_any_quote_is_placed_on_equal_code_and_is_inline_only_inside_one_hunk(world, seed):
    rng = random.Random(seed)
    files = open_random_pull(world, rng, 40)
    patches = {entry["filename"]: entry.get("patch", "") for entry in world.github.files()}
    hosted = GitHubDiff(map(ListedFile.from_json, world.github.files()))
    listings, inline = ChangeIndex(*change_and_tree(world.repo.path, "main...feature")), 0
    for path, sides in files.items():
        for _ in range(60):
            lines = rng.choice(sides)
            at = rng.randint(0, len(lines))
            quoted = lines[at : at + rng.choice([1, 1, 2, 5, 12])]
            spoil = rng.choice([str, str, str.strip, "+{}".format, "3 -{}".format, lambda line: line[1:]])
            placed = place_quote(
                listings, path, rng.choice([None, at + 1, -1, 0, 10**12]), "\n".join(map(spoil, quoted))
            )
            anchor = placed.anchor
            if placed.code:
                there = sides[anchor.side == "new"][anchor.line - 1 : anchor.end_line]
                assert list(placed.code) == [line.removesuffix("\r") for line in there]
                record = TrackedFinding.from_finding(Finding("F-0000aaaa", anchor, "", "", "low", "bug"))
                assert Tracker(listings).locate([record])[0].location == anchor
            if placed.is_on_changed_lines and hosted.accepts_comment(anchor, placed.code):
                first, last = (
                    hunk_at(patches[path], SIDE_NAMES[anchor.side], n) for n in (anchor.line, anchor.end_line)
                )
                assert first == last is not None
                inline += 1
    assert inline > 100
