"""The writer works in a copy, and only its own work goes from there to the checkout and into a commit."""

import pytest

from tests.support.desk import BOUNDARY, DRAFT, FINAL, REASON, TASK, UNTESTED, Desk
from tests.support.programs import Play
from tests.support.standins import KEY, NUMBER

slow = pytest.mark.slow
FIX = ("fix", NUMBER)
BOTH = {BOUNDARY: "fixed", UNTESTED: REASON}
TOKEN = "ghp_" + "a1B2" * 9
PASSWORD = "correct-horse-battery-staple"


@pytest.fixture
def desk(world):
    with Desk(world) as desk:
        yield desk


def pull_with(desk, files=None):
    """A reviewed pull request, checked out, on a base that has these files too."""
    desk.world.repo.commit("main", files or {})
    desk.hub.body = TASK
    desk.world.push({"deploy.py": DRAFT})
    desk.review()
    desk.clone("feature")
    desk.hub.on_push = lambda: None


def pushed(desk):
    return desk.world.repo.git("diff", "--name-status", "--no-renames", "feature^", "feature").decode().splitlines()


def test_the_copy_holds_nothing_ignored_secret_excluded_or_untracked(desk):
    policy = {".github/codex-review.toml": 'exclude = ["legal/"]\n', ".gitignore": "local.*\n"}
    pull_with(desk, policy | {"legal/deal.txt": "deal\n", "key.pem": "key\n", "more.txt": "more\n"})
    desk.write({"local.ini": "mine\n", ".env": f"DB_PASSWORD={PASSWORD}\n", "notes.txt": "mine\n"})
    hidden = ["legal/deal.txt", "key.pem", "more.txt", "local.ini", ".env"]
    before = list(map(desk.read, hidden))
    desk.fixes({"deploy.py": FINAL} | dict.fromkeys([*hidden, "local.new", ".git/config"], "written\n"), BOTH)
    report = desk.report(*FIX, "--exclude", "more.txt")
    assert set(desk.shown) == {*policy, "deploy.py"} and not desk.copy.exists()
    assert list(map(desk.read, hidden)) == before and not (desk.path / "local.new").exists()
    assert pushed(desk) == ["M\tdeploy.py"] and "local.ini, local.new" in report["unverified"][0]
    assert "legal/deal.txt" in report["unfinished"][0]


def test_a_secret_is_masked_for_the_writer_and_keeps_its_value(desk):
    settings = f"\ufeffTOKEN = '{TOKEN}'  # ours\r\nOTHER = '{TOKEN[:-1]}Z'\r\nLIMIT = 1\r\n"
    pull_with(desk, {"settings.py": settings, "wide.txt": TOKEN.encode("utf-16"), ".gitignore": ".env\n"})
    desk.write({".env": f"DB_PASSWORD={PASSWORD}\n"})

    def repair(_):
        edited = desk.shown["settings.py"].replace(b"TOKEN =", b"API =").replace(b"LIMIT = 1", b"LIMIT = 2")
        return Play({"rename": [{"old_path": "settings.py", "new_path": "app/conf.py"}]}, {"settings.py": edited})

    desk.plays["repair"] = repair
    desk.report(*FIX, "--check", "cat .env settings.py; test -f app/conf.py")
    seen = str([desk.shown, desk.inputs])
    assert TOKEN[:-1] not in seen and PASSWORD not in seen and "wide.txt" not in desk.shown
    assert "DB_PASSWORD=[masked" in desk.inputs[1]
    expected = settings.replace("TOKEN =", "API =").replace("LIMIT = 1", "LIMIT = 2")
    assert desk.on_github("feature", "app/conf.py") == expected == (desk.path / "app/conf.py").read_bytes().decode()


@slow
@pytest.mark.parametrize("slip", ["retyped", "copied"])
def test_a_mask_is_never_written_in_place_of_a_value(desk, slip):
    pull_with(desk, {"settings.py": f"TOKEN = '{TOKEN}'\n"})
    fix = desk.plays["fix"]

    def slipping(text):
        edits = {
            "retyped": {"settings.py": "TOKEN = '[masked secret]'\n"},
            "copied": {"a.md": desk.shown["settings.py"]},
        }
        return Play(fix(text).answer, edits[slip])

    desk.plays["fix"] = slipping
    assert "put a mask" in desk.report(*FIX, code=1)["message"]
    assert not desk.git("status", "--porcelain") and not desk.answers


def test_files_are_added_deleted_and_renamed(desk):
    pull_with(desk, {"old/a.py": "a = 1\n", "gone.py": "g = 1\n", "tool": "t\n", "lib/b.py": "b = 1\n"})
    edits = {"deploy.py": FINAL, "tool": None, "tool/run.py": "r = 1\n", ":(odd) näme *.py": "n = 1\n"}
    moves = [{"old_path": "old", "new_path": "new"}, {"old_path": "lib/b.py", "new_path": "deploy.py"}]
    outside = desk.path / "lib/b.py"
    desk.fixes(edits, BOTH, delete=["./gone.py", str(outside), ".", "missing.py"], rename=moves)
    report = desk.report(*FIX)
    assert desk.files_on_github("feature") == [":(odd) näme *.py", "deploy.py", "lib/b.py", "new/a.py", "tool/run.py"]
    assert not desk.git("status", "--porcelain") and not (desk.path / "old").exists()
    undone = [f"Delete {outside}", "Delete .", "Delete missing.py", "Rename lib/b.py to deploy.py"]
    assert report["unfinished"] == undone and "- [ ] Delete missing.py" in desk.hub.comments[0]["body"]


def test_nothing_of_the_users_or_a_checks_is_committed_even_if_a_hook_stages_it(desk):
    pull_with(desk, {"mine.py": "m = 1\n", "staged.py": "s = 1\n", "uv.lock": "1\n"})

    def meanwhile():
        desk.write({"mine.py": "m = 2\n", "staged.py": "s = 2\n", "customers.csv": "private\n"})
        desk.git("add", "staged.py")

    desk.during("fix", meanwhile)
    desk.hook("pre-commit", "git add --all")
    report = desk.report(*FIX, "--check", "echo 2 >uv.lock; echo ran >test.log; echo '# ran' >>deploy.py")
    assert pushed(desk) == ["M\tdeploy.py"] and desk.on_github("feature") == FINAL
    left = "M deploy.py\n M mine.py\nM  staged.py\n M uv.lock\n?? customers.csv\n?? test.log"
    assert desk.git("status", "--porcelain") == left and "customers.csv" in report["unverified"][0]


@slow
def test_a_submodule_is_neither_shown_nor_moved(desk):
    pull_with(desk)
    desk.git("init", "vendor")
    desk.write({"vendor/v.py": "v = 1\n"})
    desk.git("-C", "vendor", "add", "v.py")
    desk.git("-C", "vendor", "commit", "-m", "One")
    desk.commit({})
    desk.git("push")
    desk.git("-C", "vendor", "commit", "--allow-empty", "-m", "Two")
    desk.fixes({"deploy.py": FINAL, "vendor/v.py": "v = 2\n"}, BOTH)
    desk.report(*FIX)
    assert set(desk.shown) == {"deploy.py"} and desk.read("vendor/v.py") == "v = 1\n"
    assert pushed(desk) == ["M\tdeploy.py"]


@slow
def test_a_link_out_of_the_checkout_is_neither_read_nor_written_through(desk, tmp_path):
    pull_with(desk)
    desk.write({"outside/note.txt": "private\n"}, tmp_path)
    (desk.path / "out").symlink_to(tmp_path / "outside")
    (desk.path / "up.txt").symlink_to("../outside/note.txt")
    (desk.path / "same.py").symlink_to("deploy.py")
    desk.commit({})
    desk.git("push")
    desk.fixes({"deploy.py": FINAL, "out/note.txt": "written\n", "up.txt": "written\n"}, BOTH)
    desk.report(*FIX)
    assert set(desk.shown) == {"deploy.py", "same.py"} and (tmp_path / "outside/note.txt").read_text() == "private\n"
    assert pushed(desk) == ["M\tdeploy.py"]


@pytest.mark.parametrize("path", ["deploy.py", "new.py"])
def test_a_clash_stops_the_run_and_loses_neither_side(desk, path):
    pull_with(desk)
    edits = {"deploy.py": FINAL, "new.py": "n = 1\n", "other.py": "o = 1\n"}
    desk.fixes(edits, BOTH)
    desk.during("fix", lambda: desk.write({path: "mine\n"}))
    message = desk.report(*FIX, code=1)["message"]
    assert f"changed {path}." in message and desk.read(path) == "mine\n" and not (desk.path / "other.py").exists()
    assert desk.git("show", f"{message.rpartition(' ')[2]}:{path}") == edits[path].strip()
    assert desk.on_github("feature") == DRAFT and not desk.answers


@slow
def test_what_the_user_does_after_a_stop_goes_out_only_when_they_commit_the_writers_file(desk):
    pull_with(desk, {"mine.py": "m = 1\n"})
    desk.report(*FIX, "--guard", "false", code=1)
    desk.write({"deploy.py": FINAL + "# mine\n", "mine.py": "m = 2\n", "customers.csv": "private\n"})
    assert "deploy.py changed after the writer's turn" in desk.report(*FIX, code=1)["message"]
    desk.git("commit", "-m", "By hand", "deploy.py")
    desk.git("commit", "-m", "Not ready", "mine.py")
    assert "your own commits on this branch change mine.py" in desk.report(*FIX, code=1)["message"]
    desk.git("reset", "HEAD^")
    desk.report(*FIX)
    assert pushed(desk) == ["M\tdeploy.py"] and desk.on_github("feature") == FINAL + "# mine\n"
    assert desk.turns == ["fix"] and desk.read("mine.py") == "m = 2\n"


@slow
def test_edits_that_the_user_threw_away_are_not_claimed(desk):
    pull_with(desk)
    desk.report(*FIX, "--guard", "false", code=1)
    desk.git("restore", "deploy.py")
    desk.report(*FIX)
    assert desk.turns == ["fix", "fix"] and desk.on_github("feature") == FINAL


@slow
def test_line_ends_and_modes_are_committed_as_git_would(desk):
    pull_with(desk, {".gitattributes": "*.bat eol=crlf\n", "run.bat": "one\n", "run.sh": "one\n"})
    (desk.path / "run.sh").chmod(0o755)
    desk.commit({})
    desk.git("push")
    desk.fixes({"deploy.py": FINAL, "run.bat": "one\r\ntwo\r\n", "run.sh": "two\n"}, BOTH)
    desk.report(*FIX)
    assert desk.shown["run.bat"] == b"one\r\n" and desk.on_github("feature", "run.bat") == "one\ntwo\n"
    assert desk.git("ls-tree", "HEAD", "run.sh").startswith("100755") and not desk.git("status", "--porcelain")


def test_a_second_run_in_the_checkout_is_refused(desk):
    pull_with(desk)
    others = []
    desk.during("fix", lambda: others.extend([desk.run(*FIX), desk.run("loop", "--engine", "openai")]))
    desk.report(*FIX)
    assert [(run.code, "is running in this checkout" in run.stderr) for run in others] == [(2, True)] * 2


def test_checks_and_hooks_get_no_models_key(desk):
    pull_with(desk)
    names = ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY", "CODEX_REVIEW_VERIFY_API_KEY")
    desk.env |= dict.fromkeys(names, "short") | {"COPY_OF_IT": KEY, "DATABASE_URL": "sqlite://"}
    desk.hook("pre-commit", "env >>.git/seen")
    desk.report(*FIX, "--check", "env >>.git/seen")
    seen = desk.read(".git/seen")
    assert KEY not in seen and "=short" not in seen and seen.count("DATABASE_URL=sqlite://") == 2
    assert "CODEX_REVIEW_VERIFY_API_KEY" not in desk.writer_env


@slow
def test_a_mask_is_not_written_in_place_of_a_value_that_moved(desk):
    pull_with(desk, {"settings.py": f"TOKEN = '{TOKEN}'\n"})
    desk.fixes({"deploy.py": FINAL, "conf.py": "TOKEN = '[masked secret]'\n"}, BOTH, delete=["settings.py"])
    assert "put a mask" in desk.report(*FIX, code=1)["message"]
    assert TOKEN in desk.read("settings.py") and not desk.answers


@slow
def test_what_a_hook_generates_is_committed_even_if_the_first_subject_is_refused(desk):
    pull_with(desk, {"schema.txt": "old\n"})
    desk.hook("pre-commit", "echo new >schema.txt; git add schema.txt")
    desk.hook("commit-msg", 'grep -q "^fix: " "$1"')
    desk.plays["repair"] = lambda _: Play({"subject": "fix: block the cutoff hour"})
    desk.report(*FIX)
    assert desk.on_github("feature", "schema.txt") == "new\n" and not desk.git("status", "--porcelain")


@slow
def test_a_file_that_the_user_has_just_untracked_and_ignored_is_not_shown(desk):
    pull_with(desk, {"local.ini": "sample\n"})
    desk.git("rm", "--cached", "local.ini")
    desk.write({".gitignore": "local.ini\n", "local.ini": "mine\n"})
    desk.implements({"deploy.py": FINAL})
    desk.run("loop", TASK, "--engine", "openai", "--guard", "false")
    assert set(desk.shown) == {".gitignore", "deploy.py"}


@slow
def test_a_turn_that_runs_out_of_time_keeps_its_edits_and_names_the_writer(desk):
    pull_with(desk)

    def outlast_the_run():
        desk.write({"deploy.py": FINAL}, desk.copy)
        desk.job.wait()

    desk.fixes({}, BOTH)
    desk.during("fix", outlast_the_run)
    report = desk.report(*FIX, "--timeout-minutes", "0.05", code=3)
    assert "writer's turn" in report["message"] and "review" not in report["message"]
    assert desk.read("deploy.py") == FINAL
