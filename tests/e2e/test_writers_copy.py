"""The writer works in a copy, and only its own work goes from there to the checkout and into a commit."""

import pytest

from tests.support.author_machine import BOUNDARY, DRAFT, FINAL, REASON, TASK, UNTESTED
from tests.support.fakes import KEY, NUMBER
from tests.support.programs import AgentTurn

slow = pytest.mark.slow
FIX = ("fix", NUMBER)
BOTH = {BOUNDARY: "fixed", UNTESTED: REASON}
TOKEN = "ghp_" + "a1B2" * 9
PASSWORD = "correct-horse-battery-staple"


def pull_with(machine, files=None):
    """A reviewed pull request, checked out, on a base that has these files too."""
    machine.world.repo.commit("main", files or {})
    machine.github.body = TASK
    machine.world.push({"deploy.py": DRAFT})
    machine.review()
    machine.clone("feature")
    machine.github.on_push = lambda: None


def pushed(machine):
    return machine.world.repo.git("diff", "--name-status", "--no-renames", "feature^", "feature").decode().splitlines()


def test_the_copy_holds_nothing_ignored_secret_excluded_or_untracked(machine):
    policy = {".github/codex-review.toml": 'exclude = ["legal/"]\n', ".gitignore": "local.*\n"}
    pull_with(machine, policy | {"legal/deal.txt": "deal\n", "key.pem": "key\n", "more.txt": "more\n"})
    machine.write({"local.ini": "mine\n", ".env": f"DB_PASSWORD={PASSWORD}\n", "notes.txt": "mine\n"})
    hidden = ["legal/deal.txt", "key.pem", "more.txt", "local.ini", ".env"]
    before = list(map(machine.read, hidden))
    machine.script_fix({"deploy.py": FINAL} | dict.fromkeys([*hidden, "local.new", ".git/config"], "written\n"), BOTH)
    report = machine.report(*FIX, "--exclude", "more.txt")
    assert set(machine.shown) == {*policy, "deploy.py"} and not machine.copy.exists()
    assert list(map(machine.read, hidden)) == before and not (machine.path / "local.new").exists()
    assert pushed(machine) == ["M\tdeploy.py"] and "local.ini, local.new" in report["unverified"][0]
    assert "legal/deal.txt" in report["unfinished"][0]


def test_a_secret_is_masked_for_the_writer_and_keeps_its_value(machine):
    settings = f"\ufeffTOKEN = '{TOKEN}'  # ours\r\nOTHER = '{TOKEN[:-1]}Z'\r\nLIMIT = 1\r\n"
    pull_with(machine, {"settings.py": settings, "wide.txt": TOKEN.encode("utf-16"), ".gitignore": ".env\n"})
    machine.write({".env": f"DB_PASSWORD={PASSWORD}\n"})

    def repair(_):
        edited = machine.shown["settings.py"].replace(b"TOKEN =", b"API =").replace(b"LIMIT = 1", b"LIMIT = 2")
        return AgentTurn({"rename": [{"old_path": "settings.py", "new_path": "app/conf.py"}]}, {"settings.py": edited})

    machine.scripts["repair"] = repair
    machine.report(*FIX, "--check", "cat .env settings.py; test -f app/conf.py")
    seen = str([machine.shown, machine.inputs])
    assert TOKEN[:-1] not in seen and PASSWORD not in seen and "wide.txt" not in machine.shown
    assert "DB_PASSWORD=[masked" in machine.inputs[1]
    expected = settings.replace("TOKEN =", "API =").replace("LIMIT = 1", "LIMIT = 2")
    assert (
        machine.on_github("feature", "app/conf.py") == expected == (machine.path / "app/conf.py").read_bytes().decode()
    )


@slow
@pytest.mark.parametrize("slip", ["retyped", "copied"])
def test_a_mask_is_never_written_in_place_of_a_value(machine, slip):
    pull_with(machine, {"settings.py": f"TOKEN = '{TOKEN}'\n"})
    fix = machine.scripts["fix"]

    def slipping(text):
        edits = {
            "retyped": {"settings.py": "TOKEN = '[masked secret]'\n"},
            "copied": {"a.md": machine.shown["settings.py"]},
        }
        return AgentTurn(fix(text).answer, edits[slip])

    machine.scripts["fix"] = slipping
    assert "put a mask" in machine.report(*FIX, code=1)["message"]
    assert not machine.git("status", "--porcelain") and not machine.answers


def test_files_are_added_deleted_and_renamed(machine):
    pull_with(machine, {"old/a.py": "a = 1\n", "gone.py": "g = 1\n", "tool": "t\n", "lib/b.py": "b = 1\n"})
    edits = {"deploy.py": FINAL, "tool": None, "tool/run.py": "r = 1\n", ":(odd) näme *.py": "n = 1\n"}
    moves = [{"old_path": "old", "new_path": "new"}, {"old_path": "lib/b.py", "new_path": "deploy.py"}]
    outside = machine.path / "lib/b.py"
    machine.script_fix(edits, BOTH, delete=["./gone.py", str(outside), ".", "missing.py"], rename=moves)
    report = machine.report(*FIX)
    assert machine.files_on_github("feature") == [
        ":(odd) näme *.py",
        "deploy.py",
        "lib/b.py",
        "new/a.py",
        "tool/run.py",
    ]
    assert not machine.git("status", "--porcelain") and not (machine.path / "old").exists()
    undone = [f"Delete {outside}", "Delete .", "Delete missing.py", "Rename lib/b.py to deploy.py"]
    assert report["unfinished"] == undone and "- [ ] Delete missing.py" in machine.github.comments[0]["body"]


def test_nothing_of_the_users_or_a_checks_is_committed_even_if_a_hook_stages_it(machine):
    pull_with(machine, {"mine.py": "m = 1\n", "staged.py": "s = 1\n"})

    def meanwhile():
        machine.write({"mine.py": "m = 2\n", "staged.py": "s = 2\n", "customers.csv": "private\n"})
        machine.git("add", "staged.py")

    machine.during("fix", meanwhile)
    machine.hook("pre-commit", "git add --all")
    report = machine.report(*FIX, "--check", "echo ran >test.log")
    assert pushed(machine) == ["M\tdeploy.py"] and machine.on_github("feature") == FINAL
    left = "M mine.py\nM  staged.py\n?? customers.csv\n?? test.log"
    assert machine.git("status", "--porcelain") == left and "customers.csv" in report["unverified"][0]


@slow
def test_a_submodule_is_neither_shown_nor_moved(machine):
    pull_with(machine)
    machine.git("init", "vendor")
    machine.write({"vendor/v.py": "v = 1\n"})
    machine.git("-C", "vendor", "add", "v.py")
    machine.git("-C", "vendor", "commit", "-m", "One")
    machine.commit({})
    machine.git("push")
    machine.git("-C", "vendor", "commit", "--allow-empty", "-m", "Two")
    machine.script_fix({"deploy.py": FINAL, "vendor/v.py": "v = 2\n"}, BOTH)
    machine.report(*FIX)
    assert set(machine.shown) == {"deploy.py"} and machine.read("vendor/v.py") == "v = 1\n"
    assert pushed(machine) == ["M\tdeploy.py"]


@slow
def test_a_link_out_of_the_checkout_is_neither_read_nor_written_through(machine, tmp_path):
    pull_with(machine)
    machine.write({"outside/note.txt": "private\n"}, tmp_path)
    (machine.path / "out").symlink_to(tmp_path / "outside")
    (machine.path / "up.txt").symlink_to("../outside/note.txt")
    (machine.path / "same.py").symlink_to("deploy.py")
    machine.commit({})
    machine.git("push")
    machine.script_fix({"deploy.py": FINAL, "out/note.txt": "written\n", "up.txt": "written\n"}, BOTH)
    machine.report(*FIX)
    assert set(machine.shown) == {"deploy.py", "same.py"} and (tmp_path / "outside/note.txt").read_text() == "private\n"
    assert pushed(machine) == ["M\tdeploy.py"]


@pytest.mark.parametrize("path", ["deploy.py", "new.py"])
def test_conflicting_edits_stop_the_run_and_neither_is_lost(machine, path):
    pull_with(machine)
    edits = {"deploy.py": FINAL, "new.py": "n = 1\n", "other.py": "o = 1\n"}
    machine.script_fix(edits, BOTH)
    machine.during("fix", lambda: machine.write({path: "mine\n"}))
    message = machine.report(*FIX, code=1)["message"]
    assert f"changed {path}." in message and machine.read(path) == "mine\n" and not (machine.path / "other.py").exists()
    assert machine.git("show", f"{message.rpartition(' ')[2]}:{path}") == edits[path].strip()
    assert machine.on_github("feature") == DRAFT and not machine.answers


@slow
def test_what_the_user_does_after_a_stop_goes_out_only_when_they_commit_the_writers_file(machine):
    pull_with(machine, {"mine.py": "m = 1\n"})
    machine.report(*FIX, "--guard", "false", code=1)
    machine.write({"deploy.py": FINAL + "# mine\n", "mine.py": "m = 2\n", "customers.csv": "private\n"})
    assert "deploy.py changed after the writer's turn" in machine.report(*FIX, code=1)["message"]
    machine.git("commit", "-m", "By hand", "deploy.py")
    machine.git("commit", "-m", "Not ready", "mine.py")
    assert "your own commits on this branch change mine.py" in machine.report(*FIX, code=1)["message"]
    machine.git("reset", "HEAD^")
    machine.report(*FIX, "--guard", "true")
    assert pushed(machine) == ["M\tdeploy.py"] and machine.on_github("feature") == FINAL + "# mine\n"
    assert machine.turns == ["fix"] and machine.read("mine.py") == "m = 2\n"


@slow
def test_edits_that_the_user_threw_away_are_not_claimed(machine):
    pull_with(machine)
    machine.report(*FIX, "--guard", "false", code=1)
    machine.git("restore", "deploy.py")
    machine.report(*FIX, "--guard", "true")
    assert machine.turns == ["fix", "fix"] and machine.on_github("feature") == FINAL


@slow
def test_line_ends_and_modes_are_committed_as_git_would(machine):
    pull_with(machine, {".gitattributes": "*.bat eol=crlf\n", "run.bat": "one\n", "run.sh": "one\n"})
    (machine.path / "run.sh").chmod(0o755)
    machine.commit({})
    machine.git("push")
    machine.script_fix({"deploy.py": FINAL, "run.bat": "one\r\ntwo\r\n", "run.sh": "two\n"}, BOTH)
    machine.report(*FIX)
    assert machine.shown["run.bat"] == b"one\r\n" and machine.on_github("feature", "run.bat") == "one\ntwo\n"
    assert machine.git("ls-tree", "HEAD", "run.sh").startswith("100755") and not machine.git("status", "--porcelain")


def test_a_second_run_in_the_checkout_is_refused(machine):
    pull_with(machine)
    others = []
    machine.during("fix", lambda: others.extend([machine.run(*FIX), machine.run("loop", "--engine", "openai")]))
    machine.report(*FIX)
    assert [(run.code, "is running in this checkout" in run.stderr) for run in others] == [(2, True)] * 2


def test_checks_and_hooks_get_no_models_key(machine):
    pull_with(machine)
    names = ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY", "CODEX_REVIEW_VERIFY_API_KEY")
    machine.env |= dict.fromkeys(names, "short") | {"COPY_OF_IT": KEY, "DATABASE_URL": "sqlite://"}
    machine.hook("pre-commit", "env >>.git/seen")
    machine.report(*FIX, "--check", "env >>.git/seen")
    seen = machine.read(".git/seen")
    assert KEY not in seen and "=short" not in seen and seen.count("DATABASE_URL=sqlite://") == 2
    assert "CODEX_REVIEW_VERIFY_API_KEY" not in machine.writer_env


@slow
def test_a_mask_is_not_written_in_place_of_a_value_that_moved(machine):
    pull_with(machine, {"settings.py": f"TOKEN = '{TOKEN}'\n"})
    machine.script_fix({"deploy.py": FINAL, "conf.py": "TOKEN = '[masked secret]'\n"}, BOTH, delete=["settings.py"])
    assert "put a mask" in machine.report(*FIX, code=1)["message"]
    assert TOKEN in machine.read("settings.py") and not machine.answers


@slow
def test_what_a_hook_generates_is_committed_even_if_the_first_subject_is_refused(machine):
    pull_with(machine, {"schema.txt": "old\n"})
    machine.hook("pre-commit", "echo new >schema.txt; git add schema.txt")
    machine.hook("commit-msg", 'grep -q "^fix: " "$1"')
    machine.scripts["repair"] = lambda _: AgentTurn({"subject": "fix: block the cutoff hour"})
    machine.report(*FIX)
    assert machine.on_github("feature", "schema.txt") == "new\n" and not machine.git("status", "--porcelain")


@slow
def test_a_file_that_the_user_has_just_untracked_and_ignored_is_not_shown(machine):
    pull_with(machine, {"local.ini": "sample\n"})
    machine.git("rm", "--cached", "local.ini")
    machine.write({".gitignore": "local.ini\n", "local.ini": "mine\n"})
    machine.script_implementation({"deploy.py": FINAL})
    machine.run("loop", TASK, "--engine", "openai", "--guard", "false")
    assert set(machine.shown) == {".gitignore", "deploy.py"}


@slow
def test_a_turn_that_runs_out_of_time_keeps_its_edits_and_names_the_writer(machine):
    pull_with(machine)

    def outlast_the_run():
        machine.write({"deploy.py": FINAL}, machine.copy)
        machine.job.wait()

    machine.script_fix({}, BOTH)
    machine.during("fix", outlast_the_run)
    report = machine.report(*FIX, "--timeout-minutes", "0.05", code=3)
    assert "writer's turn" in report["message"] and "review" not in report["message"]
    assert machine.read("deploy.py") == FINAL
