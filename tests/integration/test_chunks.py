"""Splitting a change into requests."""

import threading

from reviewer.engines.budget import Budget
from tests.support.fakes import error, message, module
from tests.support.local_review import added, paths, review
from tests.support.sizes import lines_in, modules, requests_for


def answered(world):
    return "\n".join(call.text for call in world.model.calls if len(call.text) <= world.model.window)


def test_a_source_file_shares_a_chunk_with_its_tests(world):
    pairs = [
        ("src/cart.py", "tests/test_cart.py"), ("web/menu.tsx", "web/__tests__/menu.test.tsx"),
        ("pkg/store.go", "pkg/store_test.go"), ("main/java/Order.java", "test/java/OrderTest.java"),
        ("a/util.rb", "spec/a/util_spec.rb"), ("b/util.rb", "spec/b/util_spec.rb"),
    ]  # fmt: skip
    requests = requests_for(world, {}, {path: module("x", 550) for pair in pairs for path in pair})
    assert sorted(tuple(paths(request.input)) for request in requests) == sorted(pairs)


def test_chunks_are_limited_in_size_and_begin_with_the_same_text(world):
    old = module("edited", 12_000)
    new = "".join(f"# {line}" if n % 20 == 0 else line for n, line in enumerate(old.splitlines(keepends=True)))
    files = {"one_hunk.py": module("whole", 6000), **modules(300, 3, "a/rather/long/folder")}
    requests = requests_for(world, {"many_hunks.py": old}, files | {"many_hunks.py": new})

    assert all(len(request.instructions + request.input) < 115_000 for request in requests)
    assert len({(request.instructions, request.input.partition("<diff-")[0]) for request in requests}) == 1
    assert len(requests[0].input.partition("<diff-")[0]) < 4500
    sent = added("\n".join(request.input for request in requests))
    assert sent == lines_in(files) | {("many_hunks.py", line) for line in new.splitlines() if line[0] == "#"}


def test_a_chunk_that_is_too_large_is_split_until_it_fits_and_its_finding_is_reported_once(world):
    files = {"big.py": module("big", 1000), **modules(6, 100)}
    world.open_pull({}, files)
    world.model.window = 20_000
    world.model.plant("big.py", 900, "big_value_900 = compute(900, 'entry 900 of big')", seen="File: ")
    result = review(world, verify=False)
    assert (result.coverage.status, [str(finding.location) for finding in result.findings.new]) == (
        "reviewed",
        ["big.py:900"],
    )
    assert added(answered(world)) == lines_in(files)


def test_one_line_that_fits_no_request_leaves_only_its_own_file_unread(world):
    files = modules(3, 20)
    world.open_pull({}, files | {"src/m1.js": f"before\n{'x' * 50_000}\nafter\n"})
    world.model.window = 30_000
    result = review(world)
    assert (result.coverage.status, result.coverage.error.kind, sorted(result.coverage.read)) == (
        "incomplete",
        "too_large",
        sorted(files),
    )
    assert [file.path for file in result.coverage.unread] == ["src/m1.js"]


def test_the_review_stops_early_if_the_shared_text_fits_no_request(world):
    world.open_pull({"AGENTS.md": "A rule.\n" * 1000}, modules(1))
    world.model.window = 10_000
    result = review(world)
    assert (result.coverage.status, result.coverage.error.kind) == ("failed", "too_large")
    assert "rules files" in result.coverage.error.advice
    assert len(world.model.calls) < 15


def test_a_file_counts_as_read_only_when_all_of_its_chunks_were(world):
    world.open_pull({}, {"big.py": module("big", 4000), "other/small.py": module("small", 1200)})
    world.model.plant("big.py", 1, "big_value_1 = compute(1, 'entry 1 of big')")
    refusal = {"output": [message("No.", "refusal")]}
    world.model.script = lambda call: refusal if "big_value_2000 " in call.text else None
    result = review(world)
    assert (result.coverage.status, result.coverage.read, len(result.findings.new)) == (
        "incomplete",
        ("other/small.py",),
        1,
    )
    assert [(file.path, file.error) for file in result.coverage.unread] == [("big.py", "refused")]


def test_one_rate_limit_pauses_every_chunk(world, monkeypatch):
    world.open_pull({}, modules(10))
    all_sent, heard, pause, hold = threading.Barrier(8, timeout=60), threading.Event(), 1, Budget._pause
    monkeypatch.setattr(Budget, "_pause", lambda *args: (hold(*args), heard.set()))  # only to order the answers
    refusal = error(429, "rate_limit_exceeded", "Slow down.", headers={"Retry-After": str(pause)})

    def first_wave(request, handle):
        all_sent.wait()
        return refusal if b"m0_value_1 " in request.body else heard.wait(60) and handle(request)

    world.model.inject(first_wave, times=8)
    assert review(world).coverage.status == "reviewed"
    times = [request.at for request in world.model.server.requests]
    assert len(times) == 11
    assert min(times[8:]) >= max(times[:8]) + pause  # a lower bound, which no busy machine breaks


CUT_OFF = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}


def test_a_chunk_whose_answer_is_cut_off_is_read_in_halves(world):
    world.open_pull({}, modules(4, 100))
    world.model.script = lambda call: CUT_OFF if len(paths(call.text)) > 2 else None
    assert (review(world).coverage.status, len(world.model.calls)) == ("reviewed", 3)


def test_the_review_stops_early_if_every_answer_is_cut_off(world):
    world.open_pull({}, modules(1))
    world.model.script = lambda call: CUT_OFF
    assert review(world).coverage.error.kind == "bad_output" and len(world.model.calls) < 15


def test_different_findings_on_one_line_from_two_chunks_are_both_kept(world):
    world.open_pull({}, {f"m{n}.py": module(f"m{n}", 1500) for n in range(2)})
    quote = module("m0", 1).strip()
    world.model.plant("m0.py", 1, quote, "Divides by zero")
    world.model.plant("m0.py", 1, quote, "A caller passes None", seen=module("m1", 1).strip())
    assert {record.finding.title for record in review(world).findings.new} == {
        "Divides by zero",
        "A caller passes None",
    }
