"""The tools with which a model looks at the code."""

import json

import pytest

from reviewer.engines import tools
from reviewer.git import search
from tests.support.fakes import module
from tests.support.local_review import local_tree, review


@pytest.mark.parametrize("obeys", [True, False])
def test_the_turns_are_bounded(world, obeys):
    world.open_buggy_pull()

    def script(call):
        stops = not call.tools or (obeys and call.sent["tool_choice"] == "none")
        return None if stops else {"output": [call.tool_call("search", text="FRIDAY")]}

    world.model.script = script
    assert review(world, verify=False).coverage.status == "reviewed"
    assert max(len(call.asked) for call in world.model.calls) == tools.MAX_TURNS


@pytest.fixture
def use(world):
    """Calls one tool, or the same one several times in a turn."""
    files = {"long.py": module("long", 3000), "wide.txt": ("w" * 900 + "\n") * 100, "logo.dat": b"\0needle"}
    files |= {"app.min.js": "needle;" * 300_000, "lib/a.py": "a\x0cb\r\n--needle\n", "lib2/b.py": "needle", "none": ""}
    world.open_pull(files, {"other.py": "x\n"})
    tree = local_tree(world.repo.path, "main...feature")

    def use(name, arguments, times=1):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        results = tools.run_turn(tree, [(name, text)] * times)
        return results if times > 1 else results[0]

    return use


def test_the_tools_number_lines_as_the_diff_does(use):
    assert use("read_file", {"path": "./lib//a.py"}) == "The file has 2 lines.\n1  a\x0cb\r\n2  --needle"
    assert use("read_file", {"path": "lib/a.py", "start_line": 2, "end_line": 1}).endswith("lines.\n2  --needle")
    assert use("read_file", {"path": "lib/a.py", "start_line": 10**30}) == "The file has 2 lines."
    assert use("read_file", {"path": "none", "start_line": -3}) == "The file has 0 lines."
    assert use("search", {"text": "needle", "path": "lib/"}) == "lib/a.py-1- a\x0cb\r\nlib/a.py:2: --needle"
    assert use("search", {"text": "n.edle", "path": "lib"}) == "No match."


def test_the_tools_output_is_bounded_and_says_so(use):
    assert use("read_file", {"path": "wide.txt"}).endswith("Cut short: continue from line 22.")
    assert len(use("read_file", {"path": "long.py", "end_line": 3000})) < 20_000
    assert use("read_file", {"path": "app.min.js"}).endswith("[cut from a line of 2,100,000 characters]")
    for regex in (False, True):
        *matches, last = use("search", {"text": "long_value", "regex": regex}).split("\n")
        assert (len(matches), last) == (60, "Cut short: there are more. Narrow the text or the path.")
    for arguments in ({"path": "wide.txt"}, {"path": "none"}):
        results = use("read_file", arguments, times=50)
        assert (len(results), results[12]) == (50, "Too much for one turn: ask again.")
        assert sum(map(len, results)) < 85_000
    assert tools.LIMITS in json.dumps(tools.definitions())


def test_a_wrong_call_gets_an_explanation(use):
    wrong = ["", "[]", "null", '{"path": 1}', '{"text": "\\ud800"}', "[" * 5000, f'{{"start_line": {"9" * 5000}}}']
    assert {use(name, text) for text in wrong for name in ("search", "read_file", "shell")} == {
        "No such tool, or wrong arguments."
    }
    assert {use("read_file", {"path": path}) for path in ("/etc/passwd", "../x", "", "a\0b", "*.py")} == {
        "No such file."
    }
    assert all(use("read_file", {"path": path}).startswith("Not shown") for path in ("lib", "logo.dat"))
    assert {use("search", {"text": text}) for text in ("", "a\nb", "\0", "x" * 501)} == {"Give one short line of text."}


def tools_on(world, before, after, exclude=()):
    world.open_pull(before, after)
    tree = local_tree(world.repo.path, "main...feature", exclude)
    return lambda name, **arguments: tools.run_turn(tree, [(name, json.dumps(arguments))])[0]


def test_a_search_shows_lines_around_its_hits_in_any_text_and_lock_files_last(world):
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": ['use("left-pad")']}]})
    files = {
        "Cargo.lock": 'name = "left-pad"\nversion = "1.3"\n',
        "a.txt": '1\n2\n3\n"left-pad"\n"left-pad"\n6\n7\n8\n',
    }
    use = tools_on(world, files | {"b.sql": '"left-pad"\r\n'.encode("utf-16"), "c.ipynb": notebook}, {"x": "x"})
    assert use("search", text='"left-pad"') == use("search", text=r'"\w+-pad"\)?$', regex=True)
    assert use("search", text='"left-pad"').split("\n") == [
        "a.txt-2- 2", "a.txt-3- 3", 'a.txt:4: "left-pad"', 'a.txt:5: "left-pad"', "a.txt-6- 6", "a.txt-7- 7", "--",
        'b.sql:1: "left-pad"\r', "--", "c.ipynb-1- # %% [code]", 'c.ipynb:2: use("left-pad")', "--",
        'Cargo.lock:1: name = "left-pad"', 'Cargo.lock-2- version = "1.3"',
    ]  # fmt: skip


def test_what_was_not_searched_is_never_called_no_match(world, monkeypatch):
    files = {"big/a.sql": "needle\n" * 600_000, "vendor/a.py": "needle", "a.png": b"\0needle", "slow/a": "a" * 60}
    use = tools_on(world, files, {"x": "x"}, ["vendor/"])
    assert use("search", text="needle").split("\n") == [
        "Nothing found in what was searched.",
        "Not searched, for their size (try one as `path`): big/a.sql",
        "Not searched: 1 excluded or secret file.",
    ]
    for path in ("big/a.sql", "vendor/a.py", "a.png"):
        assert use("search", text="needle", path=path).startswith("Not searched: it is")
    assert "regular expression is not valid" in use("search", text="(", regex=True)
    monkeypatch.setattr(search, "TIME_LIMIT_SECONDS", 0.5)
    assert "was stopped" in use("search", text="(a|aa)+b", path="slow", regex=True)


def test_a_search_cannot_guess_at_what_is_masked(world):
    use = tools_on(world, {"a.py": f'TOKEN = "ghp_{"Ab1" * 12}"\n', ".env": "PIN=4711\n"}, {"x": "x"})
    guesses = [("ghp_Ab1", "ghp_Zz9", False), ("PIN=47", "PIN=99", False), (r"ghp_A|\[mask", r"ghp_Z|\[mask", True)]
    for right, wrong, regex in guesses:
        assert use("search", text=right, regex=regex) == use("search", text=wrong, regex=regex)


def test_before_reads_the_former_version_under_either_name(world):
    code = module("a", 20)
    before = {"a.py": code, "gone.py": "gone\n", "same.py": "same\n", "vendor/b.py": module("b", 20)}
    after = {"a.py": None, "moved.py": code + "more\n", "gone.py": None, "new.py": "new\n", "vendor/b.py": None}
    use = tools_on(world, before, after | {"b.py": module("b", 19)}, ["vendor/"])
    first_rows = {
        path: use("read_file", path=path, before=True).split("\n")[0].partition(":")[0]
        for path in ("a.py", "moved.py", "gone.py", "same.py", "new.py", "b.py", "vendor/b.py")
    }
    assert first_rows == {
        "a.py": "The file has 20 lines.", "moved.py": "The file has 20 lines.", "gone.py": "The file has 1 lines.",
        "same.py": "The file has 1 lines.", "new.py": "No such file before the change.", "b.py": "Not shown",
        "vendor/b.py": "Not shown",
    }  # fmt: skip
    assert "with `before`" in use("read_file", path="gone.py")


def test_a_listing_is_whole_or_by_folder_and_hides_what_reading_hides(world):
    files = {f"many/{number}.py": "" for number in range(310)} | dict.fromkeys(["a/b/c.py", "a/.env", "a/x.gen"], "")
    use = tools_on(world, files, {"x": "x"}, ["*.gen"])
    assert use("list_files", path="./a/") == "a/b/c.py\nNot listed: 2 excluded or secret files."
    assert use("list_files").startswith("a/ (1 file)\nmany/ (310 files)\nx\n")
    assert use("list_files", path="many").endswith("\nCut short: 10 more are not listed.")
    assert use("list_files", path="../").startswith("No such folder")
