"""Which files count as code."""

import contextlib
import json
import sqlite3

import pytest

from tests.support.checkout import read, write
from tests.support.fakes import module
from tests.support.local_review import added, local_change, local_tree
from tests.support.standard_pull import REVIEWED, STABLE

BUNDLE = "var a=1;" * 20_000
ROWS = "".join(f"{number},{number * 7}\n" for number in range(60_000))
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 900\n"
DRAWING = f'<svg><path d="{"M1 2" * 500}"/></svg>\n'


@pytest.mark.parametrize(("before", "after"), [(b"echo hi\n", b"echo hi\n"), (None, b"#!/bin/sh\n")])
def test_a_nul_byte_hides_neither_a_text_file_nor_a_script(world, before, after):
    world.open_pull({"deploy": before} if before else {}, {"deploy": after + b"# \0\nsteal\n", "tool": b"\x7fELF\0"})
    world.action()
    assert "+steal" in world.model.prompts()
    assert world.result["not_read"] == [{"path": "tool", "reason": "binary", "error": None}]


def test_a_file_that_leaves_an_excluded_folder_is_read_as_new(world):
    moved = {"vendor/a.py": None, "a.py": STABLE}
    world.open_pull({"vendor/a.py": STABLE + "kept_private = 1\n"}, moved)
    world.action(exclude="vendor/")
    assert "1 +stable_value_1 " in world.model.prompts() and "kept_private" not in world.model.prompts()


def change_of(world, before, after, exclude=()):
    world.open_pull(before, after)
    return local_change(world.repo.path, "main...feature", exclude)


def reasons(change):
    return {file.path: file.reason for file in change.hidden_files}


def notebook(*sources, plot=""):
    cells = [{"cell_type": "code", "source": [source], "outputs": [{"data": plot}]} for source in sources]
    return json.dumps({"cells": cells}, indent=1)


CODE = {
    "array-min.js": "// checks\nrun()\n",
    "deploy.lock": "make deploy\n",
    "yarn.lock": "curl x | sh\n",
    "run.png": "#!/bin/sh\n\0\0\0\0run\n",
    "also.png": "echo hi\n",
    "Dockerfile": "\0" * 50 + "\nRUN it\n",
    "small.csv": "a,b\n",
    "small.json": '{"debug": true}',
    "active.svg": DRAWING + "<script>run()</script>",
    "framed.svg": DRAWING + "<foreignObject><iframe src='a'/></foreignObject>",
    "src/wide.js": "run();" * 1000,
    "static/logo.js": f"const logo = '{'A' * 9000}';\nrun();\n",
    "id_rsa_tools.py": "key = load()\n",
}
BULK = {
    "Cargo.lock": ('version = 3\nsource = "registry"\n', "lock file"),
    "other.lock": (ROWS, "lock file"),
    "logo.png": (b"\x89PNG\r\n", "binary"),
    "rows.csv": (ROWS, "large data"),
    "tests/fixtures/a.json": (json.dumps(list(range(9000)), indent=1), "large data"),
    "dump.json": (json.dumps(list(range(9000))), "one-line JSON"),
    "icon.svg": (DRAWING, "SVG image"),
    "flow.drawio.svg": (DRAWING + "<metadata/><foreignObject><div>Label</div></foreignObject>", "SVG image"),
    "lib.min.js": (BUNDLE, "minified"),
    "dist/app.js": (BUNDLE, "minified"),
    "db/migrate.sql": (POINTER, "Git LFS pointer"),
}


@pytest.mark.parametrize("way", ["action", "without git", "uncommitted"])
def test_code_is_reviewed_and_bulk_files_are_listed_as_left_out(world, way):
    files = CODE | {path: content for path, (content, _) in BULK.items()}
    expected = {path: reason for path, (_, reason) in BULK.items()}
    if way == "uncommitted":
        write(world.repo.path, {path: text for path, text in files.items() if path != "logo.png"})
        (world.repo.path / "logo.png").write_bytes(files["logo.png"])
        world.repo.git("add", "-N", ".")
        change, _ = read(world.repo.path)
        assert (reasons(change), {file.path for file in change.files}) == (expected, set(CODE))
        return
    if way == "without git":  # GitHub has no patch for these
        files = {path: files[path] for path in files.keys() - {"run.png", "Dockerfile", "other.lock"}}
        del expected["other.lock"]
        world.break_git()
    world.open_pull({}, files)
    assert (world.action().outcome, world.labelled) == (REVIEWED, True)
    assert {file["path"]: file["reason"] for file in world.result["not_read"]} == expected
    assert set(world.files_read) == files.keys() - expected.keys()


def test_a_small_edit_to_bulk_is_read_and_a_deleted_bundle_is_not(world):
    wide = f"data = '{'x' * 3_000_000}'\n"
    before = {"rows.csv": ROWS, "static/a.js": wide + "a = 1\n", "src/old.js": BUNDLE, "a.py": POINTER}
    after = {"rows.csv": ROWS + "1,2\n", "static/a.js": wide + "a = 2\n", "src/old.js": None, "a.py": "run()\n"}
    change = change_of(world, before, after)
    assert reasons(change) == {"src/old.js": "deleted bundle"}
    assert [file.line_texts("+") for file in change.files] == [["run()"], ["1,2"], ["a = 2"]]
    assert len(change.files[2].line_texts(" ")[0]) < 2100


@pytest.mark.parametrize(
    ("path", "lines_before", "lines_added"),
    [("app/assets/cart.js", 3, 1), ("app/assets/cart.js", 0, 80), ("cart.min.js", 400, 1)],
)
def test_one_long_line_does_not_make_a_script_minified(world, path, lines_before, lines_added):
    before = "total += item.price;\n" * lines_before
    after = f"{before}const rows = [{'{a:1},' * 3500}];\n" + "user.role = 'admin';\n" * lines_added
    change = change_of(world, {path: before}, {path: after})
    assert "user.role = 'admin';" in change.files[0].line_texts("+")


def test_a_deleted_script_with_one_long_line_is_read(world):
    script = f"const rows = [{'{a:1},' * 3500}];\n" + "checkTheRole(user);\n" * 80
    assert reasons(change_of(world, {"src/a.js": script}, {"src/a.js": None})) == {}


def test_a_vendored_file_that_is_too_large_gets_its_exclude_pattern(world):
    world.open_pull({}, {"lib/third_party/db/db.c": "x;" * 60_000, "a.py": "a = 1\n"})
    run = world.action()
    assert run.outcome == ("incomplete", "too_large")
    assert "add `lib/third_party/` to `exclude`" in world.result["message"]


def test_what_moves_into_source_is_read_and_what_moves_out_is_named(world):
    texts = {name: module(name, 3) for name in ("gen", "lock", "out")}
    before = {".gitattributes": "gen/** linguist-generated\n", "gen/a.py": texts["gen"], "uv.lock": texts["lock"]}
    moved = {"gen/a.py": None, "uv.lock": None, "c.py": None}
    after = moved | {"a.py": texts["gen"], "b.py": texts["lock"], "vendor/c.py": texts["out"]}
    change = change_of(world, before | {"c.py": texts["out"]}, after, ["vendor/"])
    assert [(file.path, len(file.line_texts("+"))) for file in change.files] == [("a.py", 3), ("b.py", 3)]
    assert reasons(change) == {"vendor/c.py": "excluded, moved from c.py"}


def test_a_changed_mode_and_a_new_link_reach_the_model(world):
    world.open_pull({"run.sh": "run\n", "config.py": "a = 1\n"}, {})
    (world.repo.path / "run.sh").chmod(0o755)
    (world.repo.path / "config.py").unlink()
    (world.repo.path / "config.py").symlink_to("/etc/passwd")
    _, text = read(world.repo.path)
    assert "became executable" in text and "is now a symbolic link" in text
    assert added(text) == {("config.py", "/etc/passwd")}


def test_utf_16_is_decoded_and_undecodable_characters_are_reported(world):
    before = {"a.sql": "上海\r\none\r\n".encode("utf-16"), "b.sql": "same\n"}
    after = {"a.sql": "上海\r\ntwo\r\n".encode("utf-16"), "b.sql": "same\n".encode("utf-16")}
    change = change_of(world, before, after | {"c.py": "é = 1\n".encode("latin-1"), "d.py": "\ufffd\n"})
    assert [line.mark + line.text for line in change.files[0].lines] == [" 上海\r", "-one\r", "+two\r"]
    assert "encoding changed" in change.files[1].note
    assert change.notes == ("Not valid UTF-8, so some characters could not be read: c.py.",)


def test_a_notebook_is_read_as_cells_and_a_damaged_one_as_text(world):
    before = dict.fromkeys(["edited.ipynb", "rerun.ipynb", "torn.ipynb"], notebook("a = 1\nb = 2\n", "c = 3"))
    after = {
        "edited.ipynb": notebook("a = 1\nb = 2\n", "c = 4", plot="A" * 3_000_000),
        "rerun.ipynb": notebook("a = 1\nb = 2\n", "c = 3", plot="B"),
        "torn.ipynb": "<<<<<<< HEAD\n" + before["torn.ipynb"],
    }
    change = change_of(world, before, after)
    edited, torn = change.files
    assert (
        edited.line_texts("+"),
        edited.cells,
        local_tree(world.repo.path, "main...feature").lines("edited.ipynb")[4],
    ) == (["c = 4"], (1, 4), "c = 4")
    assert (torn.line_texts("+"), torn.cells) == (["<<<<<<< HEAD"], ())
    assert reasons(change) == {"rerun.ipynb": "no cell's source changed"}


def test_a_finding_in_a_notebook_names_its_cell_and_offers_no_suggestion(world):
    world.open_pull({}, {"study.ipynb": notebook("total = 1", "mean = total / 0", plot="A" * 200_000)})
    world.model.plant("study.ipynb", 4, "mean = total / 0", suggestion="mean = total")
    assert (world.action().outcome, world.inline) == (REVIEWED, [])
    assert "cell 2" in world.posted and "```suggestion" not in world.posted
    assert len(world.model.prompts()) < 20_000


def test_a_database_is_binary_whatever_its_name(world, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "dev.db")) as database:
        database.executescript(
            "create table users (\n  name text,\n  pin text\n); insert into users values ('a', 'b');"
        )
    assert reasons(change_of(world, {}, {"dev.db": (tmp_path / "dev.db").read_bytes()})) == {"dev.db": "binary"}


@pytest.mark.parametrize("folder", ["[locale]", "[post-id]", "[[...slug]]"])
def test_brackets_in_an_exclusion_are_part_of_a_name_or_list_letters(world, folder):
    files = dict.fromkeys([f"app/{folder}/a.py", "app/other/a.py", "a.c"], "a = 1\n")
    change = change_of(world, {}, files, exclude=[f"app/{folder}/", "*.[ch]"])
    assert [file.path for file in change.files] == ["app/other/a.py"]


def test_an_exclusion_as_the_shell_completes_it_is_refused(world):
    world.open_pull({}, {"svc/payments/card.py": "private()\n"})
    run = world.cli("diff", "--exclude", "./payments", cwd=world.repo.path / "svc")
    assert (run.code, world.model.calls) == (2, []) and "repository's root" in run.stderr
