"""The team's rules, and where they are read from."""

import pytest

from tests.support.fakes import faults
from tests.support.local_review import local_change, paths
from tests.support.standard_pull import REVIEWED


def test_rules_come_from_the_base_branchs_tip_and_only_from_folders_above_the_change(world):
    world.repo.commit("main", {"policy/shared.txt": "Rule by link.\n", "AGENTS.md": "Rule of old.\n"})
    (world.repo.path / "api/v1").mkdir(parents=True)
    (world.repo.path / "api/v1/REVIEW.md").symlink_to("../../policy/shared.txt")
    (world.repo.path / "api/v1/CLAUDE.md").symlink_to("../../../../etc/passwd")
    (world.repo.path / "CLAUDE.md").symlink_to("AGENTS.md")
    before = {"api/agents.MD": "\ufeffRule of the api.\rSecond line.\r\n", "api2/AGENTS.md": "Rule elsewhere.\n"}
    world.open_pull(before, {"api/v1/a.py": "a = 1\n", "api/REVIEW.md": "Rule by the author.\n"})
    world.repo.commit("main", {"AGENTS.md": "Rule at the tip.\n"})
    world.model.plant("api/v1/a.py", 1, "a = 1")

    assert world.action(instructions="Rule as input.").outcome == ("reviewed", None)

    assert [call.kind for call in world.model.calls] == ["find", "judge"]
    for instructions in (call.sent["instructions"] for call in world.model.calls):
        found = [line for line in instructions.split("\n") if line.startswith(("Rule ", "Second", "root:"))]
        assert found == ["Rule at the tip.", "Rule of the api.", "Second line.", "Rule by link.", "Rule as input."]


@pytest.mark.parametrize(
    ("content", "note", "used"),
    [
        (b"x" * 70_000, "may hold 64 KB", False),
        (bytes(range(256)), "could not be read as text", False),
        ("Prüfe alles.".encode("latin-1"), "characters were lost", True),
    ],
    ids=["large", "binary", "latin-1"],
)
def test_a_rules_file_that_cannot_be_used_as_it_stands_is_named(world, content, note, used):
    world.open_pull({"AGENTS.md": content, "REVIEW.md": "Still used."}, {"a.py": "a = 1\n"})
    change = local_change(world.repo.path, "main...feature")
    (said,) = change.notes
    assert said.startswith("AGENTS.md") and note in said
    assert ("AGENTS.md" in change.rules, change.rules["REVIEW.md"]) == (used, "Still used.")


def test_only_the_base_branch_can_call_a_file_generated(world):
    marks = {
        ".gitattributes": "*.pb.go linguist-generated\r\ngen/** linguist-generated=true\r\n",
        "gen/.gitattributes": "by_hand.py -linguist-generated\nalso.py linguist-generated=false\n",
    }
    names = ["api/x.pb.go", "gen/deep/a.py", "gen/by_hand.py", "gen/also.py", "src/hidden.py"]
    files = dict.fromkeys(names, "# Code generated. DO NOT EDIT.\n") | {"src/.gitattributes": "* linguist-generated\n"}
    world.open_pull(marks, files)
    assert world.action().outcome == ("reviewed", None)
    assert set(paths(world.model.prompts())) == {*names[2:], "src/.gitattributes"}
    assert "x.pb.go" in world.posted


def test_the_rules_are_read_despite_one_failed_fetch(world):
    world.open_buggy_pull(before={"AGENTS.md": "Money is in cents.\n"})
    fault = world.github.inject(faults.status(502), path="info/refs")
    assert world.action().outcome == REVIEWED and fault.hits and "Money is in cents." in world.model.prompts()


def rules_for(world, files, changed, exclude=()):
    world.open_pull(files, dict.fromkeys(changed, "a = 1\n"))
    return local_change(world.repo.path, "main...feature", exclude)


def test_rules_are_found_where_other_tools_keep_them_and_within_their_paths(world):
    files = {
        ".claude/CLAUDE.md": "Claude.",
        ".claude/rules/deep/api.md": '---\npaths:\n  - "api/**/*.{py,go}" # ours\n  - lib/**\n---\nApi.',
        ".claude/rules/web.md": "---\r\npaths: [web/**]\r\n---\r\nWeb.",
        ".github/copilot-instructions.md": "Copilot.".encode("utf-16"),
        ".github/instructions/a.instructions.md": "\ufeff---\napplyTo: '**/*.ts,**/*.py'\n---\nTyped.",
        ".github/instructions/b.instructions.md": '---\napplyTo: "**"\nexcludeAgent: "code-review"\n---\nWriters.',
        "api/.cursor/BUGBOT.md": "---\nBugbot.\n---\nMore.",
        "web/.cursor/BUGBOT.md": "Elsewhere.",
    }
    change = rules_for(world, files, ["api/v1/a.py"])
    assert {text: change.rule_scopes[path] for path, text in change.rules.items()} == {
        "Claude.": "every file",
        "Copilot.": "every file",
        "Api.": "api/**/*.{py,go}, lib/**",
        "Typed.": "**/*.ts, **/*.py",
        "---\nBugbot.\n---\nMore.": "files in api/",
    }


def test_a_pattern_from_another_tool_is_applied_or_named(world):
    applied = [
        '"app/[locale]/**"',
        '["app/[locale]/[[...slug]]/*"]',
        "'app/\\[locale\\]/**'",
        "'**/*.[jt]sx'",
        "'**/*.@(ts|tsx)'",
        "'**/*.[jt]s?(x)'",
        "'^app/.*$'",
        "'app\\**'",
        "app/**.tsx",
        "'!**/*.test.tsx'",
        "null",
        "web/**\nalwaysApply: true",
    ]
    patterns = [*applied, "web/**", "'lib/[id]/*'", "'app/[locale]/**/*.[jt]sx'"]
    files = {f".claude/rules/{n}.md": f"---\npaths: {pattern}\n---\n{n}" for n, pattern in enumerate(patterns)}
    change = rules_for(world, files | {"lib/[id]/a.ts": "a\n"}, ["app/[locale]/[[...slug]]/page.tsx"])
    assert {patterns[int(text)] for text in change.rules.values()} == set(applied)
    assert len(change.notes) == 1 and "`app/[locale]/**/*.[jt]sx` matches no file" in change.notes[0]


def test_imports_are_followed_once_and_reach_nothing_secret_or_excluded(world):
    files = {
        "CLAUDE.md": "See @docs/one.md, @.env and @vendor/a.md. Not `@docs/code.md`, @team or @../../etc/passwd.",
        "docs/one.md": "One: @two.md\n```\n@code.md\n```",
        "docs/two.md": "Two: @one.md @../CLAUDE.md",
        "docs/code.md": "HIDDEN",
        ".env": "A=HIDDEN",
        "vendor/a.md": "HIDDEN",
        "a/AGENTS.md": "Shared.",
        "b/AGENTS.md": "Shared.\r\n",
    }
    (world.repo.path / "REVIEW.md").symlink_to(".env")
    change = rules_for(world, files, ["a/x.py", "b/x.py"], ["vendor/"])
    assert list(change.rules) == ["CLAUDE.md", "docs/one.md", "docs/two.md", "a/AGENTS.md"]
    assert change.rule_scopes == {
        "docs/one.md": "every file",
        "docs/two.md": "every file",
        "a/AGENTS.md": "files in a/, files in b/",
    }
    assert [note.split()[0] for note in change.notes] == [".env", "vendor/a.md"]
