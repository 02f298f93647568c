"""The quality benchmark as a command, against a fake GitHub and model."""

import itertools
import json
import shutil
import sys
from pathlib import Path

import pytest

from benchmarks import corpus
from benchmarks.corpus import Case, CaseError
from tests.support.fakes import AUTHOR, AUTHOR_TOKEN, KEY, NAME, error, message
from tests.support.fakes.model import FakeModel
from tests.support.fakes.repo import Repo

ROOT = Path(__file__).parents[2]


class SampleCorpus:
    """Two cases. `one` has 2 labels and 3 findings, one minor; `two` has 2 labels and 2 findings, both refuted."""

    def __init__(self, world):
        self.world, self.out, self.file = world, world.root / "out", world.root / "cases.jsonl"
        self.repo, self.mirror = Repo(world.root / "site/acme/app"), world.root / "mirror"
        (self.mirror / "acme+app").mkdir(parents=True)
        (self.mirror / "acme+app/repo").symlink_to(self.repo.path / ".git")
        self.base = self.repo.commit("main", {"README.md": "app\n", "video.bin": "large\n"})
        self.cases = [
            self.add("one", ["leak", "race"], ["leak here", "leak again", "noise"]),
            self.add("two", ["overflow", "typo"], ["overflow here", "rumour"]),
        ]
        self.later = self.repo.commit("one", {"fix.py": "the later fix\n"})
        self.file.write_text("".join(f"{case.model_dump_json()}\n" for case in self.cases))
        # A run records a digest of this package, so a test needs a copy that does not change, or that it may edit.
        self.package = shutil.copytree(ROOT / "reviewer", world.root / "reviewer")
        world.model.script = self.judge
        world.model.worth["noise"] = 10
        world.model.verdict = lambda call: "refuted" if "two.py" in call.text else "confirmed"

    def add(self, name, labels, titles):
        lines = [f"{name}_{n} = {n}" for n in range(len(titles))]
        head = self.repo.commit(name, {f"{name}.py": "\n".join(lines)}, "-m", "A telling commit message")
        for number, (line, title) in enumerate(zip(lines, titles, strict=True), 1):
            self.world.model.plant(f"{name}.py", number, line, title, severity="medium")
        labels = [{"text": f"{label} (a label)"} for label in labels]
        return Case(id=name, repo="acme/app", base=self.base, head=head, title=f"Title of {name}", labels=labels)

    def judge(self, call):
        """Pairs those whose first word is the same."""
        if not is_matching(call):
            return None
        shown = json.loads(call.text[call.text.index('{\n "title"') :])
        pairs = [
            {"reason": "The same.", "finding": int(f), "label": int(n)}
            for (f, finding), (n, label) in itertools.product(shown["findings"].items(), shown["labels"].items())
            if finding["title"].split()[0] == label["text"].split()[0]
        ]
        return {"output": [message(json.dumps({"pairs": pairs}))]}

    def run(self, *flags, key=KEY, mirror=True, **env):
        if mirror:
            flags += ("--mirror", self.mirror)
        return self.run_bare(self.file, "--out", self.out, *flags, key=key, **env)

    def run_bare(self, *args, key=KEY, **env):
        self.world.model.calls.clear()
        command = [sys.executable, "-m", "benchmarks.quality", *args]
        return self.world.run(command, self.world.cli_env(key) | {"PYTHONPATH": str(ROOT), **env}, self.world.root)

    def publish(self):
        """Makes case `one` the default, with its code and its labels on the fake GitHub, as Martian keeps them."""
        repo = self.world.repo
        repo.git("fetch", self.repo.path, "one:one")
        pulls = [
            {"url": "copy/1", "original_url": "pull/1", "comments": [{"comment": " leak (a label)"}]},
            {"url": "pull/2", "comments": [{"comment": "noise (another case's label)"}]},
        ]
        pinned = repo.commit("main", {"golden.json": json.dumps(pulls)})
        repo.commit("main", {"golden.json": "[]"})
        entry = self.cases[0].model_dump(include={"id", "repo", "base", "head", "title"})
        entry |= {"upstream": "pull/1", "labels_file": "golden.json"}
        copy = shutil.copytree(ROOT / "benchmarks", self.world.root / "benchmarks")
        (copy / "martian.json").write_text(json.dumps({"repo": NAME, "commit": pinned, "cases": [entry]}))

    def delete_object(self, name):
        oid = self.repo.git("rev-parse", name).decode().strip()
        (self.repo.path / ".git/objects" / oid[:2] / oid[2:]).unlink()


def is_matching(call):
    return "pairs" in call.schema.get("properties", ())


@pytest.fixture
def bench(world):
    return SampleCorpus(world)


def test_a_run_scores_each_variant_and_resumes_after_a_failure(bench, world):
    refusal = error(400, "invalid_prompt", "No.")
    world.model.script = lambda call: refusal if "two_0" in call.text else bench.judge(call)
    first = bench.run()
    assert first.code == 1
    assert "1 of 2 cases scored" in first.stdout
    assert "- two: the review is failed (refused)" in first.stdout
    assert "labels as misses, comments have recall 25.0, F1 33.3" in first.stdout
    assert "Title of one" in world.model.prompts()
    for secret in ("telling commit message", "(a label)", "later fix"):
        assert not any(secret in call.text for call in world.model.calls if not is_matching(call))

    world.model.script = bench.judge
    second = bench.run("--timeout-minutes", "30")
    assert second.code == 0
    assert not any("Title of one" in call.text for call in world.model.calls)
    assert "| comments | 1.0 | 1 | 2 | 4 | 50.0 (0.0 to 50.0) | 25.0 (0.0 to 50.0) | 33.3 (" in second.stdout
    assert "| all findings | 1.5 | 1 | 3 | 4 | 33.3 (0.0 to 33.3) | 25.0 (0.0 to 50.0) | 28.6 (" in second.stdout
    assert "| including refuted | 2.5 | 2 | 5 | 4 | 40.0 (33.3 to 50.0) | 50.0 (50.0 to 50.0) | 44.4 (" in second.stdout
    assert "changes F1 by -11.1 (-50.0 to 10.0) points" in second.stdout
    assert "and 800 output tokens" in second.stdout  # a reading and a verification of 200 each, twice
    assert json.loads((bench.out / "cases/two/review.failed-1.json").read_text())["error"] == "refused"
    assert "The same." in next(bench.out.glob("cases/two/judge-*.json")).read_text()
    assert not any(KEY in file.read_text() for file in bench.out.rglob("*.*"))

    assert bench.run().stdout == second.stdout == (bench.out / "report.md").read_text()
    assert not world.model.calls


def test_flags_reach_the_review_and_the_judge_and_are_never_mixed(bench, world):
    flags = ("--engine", "chat", "--model", "small", "--no-verify", "--judge-model", "wise", "--only", "two")
    run = bench.run(*flags, mirror=False, GITHUB_SERVER_URL=(world.root / "site").as_uri())
    assert run.code == 0
    assert [call.sent["model"] for call in world.model.calls] == ["small", "wise"]
    assert "| all findings | 2.0 | 1 | 2 | 2 | 50.0 | 50.0 | 50.0 |" in run.stdout
    assert "| comments |" not in run.stdout
    assert "cost unknown" in run.stdout

    bench.file.write_text(bench.file.read_text().replace("typo", "slip"))
    (bench.package / "review/prompt/instructions/find.md").write_text("Another prompt.")
    mixed = bench.run(*flags, "--effort", "low", "--judge-model", "other")
    assert (mixed.code, world.model.calls) == (2, [])
    assert "differs in: corpus, effort, judge_model, reviewer_code." in mixed.stderr


def test_without_a_corpus_file_the_labels_are_downloaded_at_their_pinned_commit(bench, world):
    bench.publish()
    site = world.github.server.url.replace(
        "//", f"//{AUTHOR}:{AUTHOR_TOKEN}@"
    )  # the fake GitHub has no public repositories
    run = bench.run_bare("--effort", "low", GITHUB_SERVER_URL=site)
    assert run.code == 0
    assert "| martian (1) | comments | 2.0 | 1 | 2 | 1 |" in run.stdout
    assert "| martian (1) | all findings | 3.0 | 1 | 3 | 1 |" in run.stdout
    assert [report.read_text() for report in world.root.glob(".tools/quality/*/report.md")] == [run.stdout]

    mirror = world.root / "another mirror"
    lacking = bench.run_bare("--effort", "low", "--mirror", mirror)
    assert lacking.code == 2
    assert f"The labels could not be read from {NAME}" in lacking.stderr

    (mirror / "acme+app").mkdir(parents=True)
    (mirror / "acme+app/repo").symlink_to(world.repo.path / ".git")
    world.github.server.requests.clear()
    assert bench.run_bare("--effort", "low", "--mirror", mirror).stdout == run.stdout
    assert (world.github.server.requests, world.model.calls) == ([], [])


@pytest.mark.parametrize(
    ("flags", "env", "keys"),
    [
        (["--base-url"], {}, [None, None]),
        (["--base-url"], {"CODEX_REVIEW_API_KEY": "own"}, ["Bearer own", "Bearer own"]),
        (["--base-url", "--judge-base-url"], {"JUDGE_API_KEY": "judge"}, [None, "Bearer judge"]),
        (["--judge-base-url"], {"CODEX_REVIEW_API_KEY": "own"}, [None]),
    ],
)
def test_a_named_server_gets_only_its_own_key(bench, flags, env, keys):
    other = FakeModel()
    other.findings, other.script = bench.world.model.findings, bench.judge
    addresses = [f"{flag}={other.url}" for flag in flags]
    try:
        run = bench.run("--engine", "chat", "--no-verify", "--only", "one", *addresses, **env)
    finally:
        other.server.close()
    assert run.code == 0
    assert [request.headers.get("authorization") for request in other.server.requests] == keys


@pytest.mark.parametrize("answer", ["Both match.", '{"pairs": [{"reason": "", "finding": 1, "label": 3}]}'])
def test_an_unusable_judge_fails_the_case_and_the_review_is_not_repeated(bench, world, answer):
    world.model.script = lambda call: {"output": [message(answer)]} if is_matching(call) else None
    run = bench.run("--only", "one")
    assert run.code == 1
    assert "- one: the judge" in run.stdout
    assert json.loads(next(bench.out.glob("cases/one/judge-*.failed-1.json")).read_text())["answer"] == answer
    world.model.script = bench.judge
    assert bench.run("--only", "one").code == 0
    assert [is_matching(call) for call in world.model.calls] == [True]


@pytest.mark.parametrize(
    ("flags", "key", "expected"),
    [
        ((), "", "Set OPENAI_API_KEY"),
        (("--only", "x"), KEY, "no such case"),
    ],
)
def test_a_usage_error_writes_nothing(bench, flags, key, expected):
    run = bench.run(*flags, key=key)
    assert (run.code, bench.out.exists()) == (2, False)
    assert expected in run.stderr


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [('"two"', '"../two"', ":2: id"), ('"two"', '"one"', "repeats the id one"), ("{", "", ":1: line")],
)
def test_a_bad_corpus_line_is_named(bench, old, new, expected):
    bench.file.write_text(bench.file.read_text().replace(old, new))
    with pytest.raises(ValueError, match=expected):
        corpus.read(bench.file)


def test_a_rebuilt_case_holds_its_two_trees_and_nothing_later(bench, tmp_path):
    copy = Repo(tmp_path / "copy")
    commits = corpus.rebuild(bench.cases[0], copy.path, bench.mirror)
    assert copy.git("log", "--format=%s", commits.head) == b"Title of one\nBase\n"
    assert copy.git("diff", commits.base, commits.head) == bench.repo.git("diff", bench.base, bench.cases[0].head)
    assert not copy.sha(bench.later)
    assert b"later fix" not in copy.git("cat-file", "--batch-all-objects", "--batch")


def test_a_file_that_the_mirror_lacks_is_left_out_only_if_unchanged(bench, tmp_path):
    copy = Repo(tmp_path / "copy")
    bench.delete_object("main:video.bin")
    commits = corpus.rebuild(bench.cases[0], copy.path, bench.mirror)
    assert commits.absent == ["video.bin"]
    assert copy.git("ls-tree", "--name-only", commits.head).decode().split() == ["README.md", "one.py"]
    bench.delete_object("one:one.py")
    with pytest.raises(CaseError, match=r"lacks one\.py"):
        corpus.rebuild(bench.cases[0], tmp_path / "other", bench.mirror)
