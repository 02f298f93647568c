"""Reading the policy, and laying it under the inputs and flags."""

import codecs

import pytest

from reviewer.config.exclusions import Exclusions
from reviewer.config.policy import POLICY_FILE, POLICY_KEYS, apply_policy, parse_policy
from reviewer.config.settings import Settings, read_settings, settings_digest
from reviewer.support.errors import ReviewError

POLICY = '# Zahlungen\nexclude = ["données/", "*.snap"]\ninstructions = """\nOne.\nTwo €.\n"""\neffort = " Medium"\n'


def applied(text, **given):
    settings, error = read_settings(given)
    assert error is None
    return apply_policy(settings, text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize(
    "content",
    [
        POLICY.encode(),
        codecs.BOM_UTF8 + POLICY.replace("\n", "\r\n").encode(),
        POLICY.replace("\n", "\r\n").encode("utf-16"),
        codecs.BOM_UTF16_BE + POLICY.encode("utf-16-be"),
        POLICY.replace("\n", "\r").encode(),
        POLICY.replace(" = ", "\xa0=\xa0").encode(),
        "# Prüfung\n".encode("cp1252") + POLICY.encode(),
    ],
)
def test_encoding_and_line_ends_do_not_matter(content):
    settings = applied(content)
    assert (settings.exclude, settings.instructions) == (("données/", "*.snap"), "One.\nTwo €.")
    assert settings.effort == "medium"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('exlude = ["a"]', "The nearest is `exclude`"),
        ('Min-Severity = "low"', "The nearest is `min_severity`"),
        ('[review]\nexclude = ["a"]', "`review` is not a known key"),
        ('base-url = "http://localhost"', "may not be set there"),
        ('exclude = ["a"', "not valid TOML"),
        ("verify = true\nverify = false\n", "line 2"),
        pytest.param("exclude = " + "[" * 5000, "not valid TOML", id="deep"),
        pytest.param("#" * 300_000, "larger than 200 KB", id="large"),
        ("effort = “low”\n", "That line is `effort = “low”`"),
        ("max_comments = true", "whole number"),
        ("min_worth = 0.5", "`min_worth` is not valid"),
        ("min_worth = 101", "`min_worth` is not valid"),
        ('verify = "sometimes"', "`verify` is not valid"),
        ("fail_on = true", "`fail_on` is not valid"),
        ('instructions = ["a"]', "`instructions` is not valid"),
        ("model = 5", "`model` is not valid"),
        ("exclude = [1]", "list of patterns"),
        ("[exclude]\na = 1", "list of patterns"),
        (r'exclude = ["src\test"]', "Write `/` between folders"),
        (r'exclude = "src\test"', "Write `/` between folders"),
        ('exclude = ["données/"]'.encode("cp1252"), "Save the file as UTF-8"),
    ],
)
def test_what_is_wrong_is_named(text, said):
    with pytest.raises(ReviewError) as raised:
        applied(text)
    assert raised.value.kind == "bad_config" and POLICY_FILE in raised.value.cause and said in raised.value.cause


@pytest.mark.parametrize("key", sorted(Settings.model_fields.keys() - POLICY_KEYS))
def test_other_settings_are_refused_in_the_policy(key):
    with pytest.raises(ReviewError, match="may not be set there"):
        applied(f'{key} = ""')


def test_an_empty_value_is_unset():
    assert applied('fail_on = ""\nmodel = " "\nexclude = []') == Settings()


def test_an_input_wins_even_when_it_names_the_default():
    settings = applied("verify = false\nmax_comments = 3", verify="true")
    assert (settings.verify, settings.max_comments) == (True, 3)


@pytest.mark.parametrize(("policy", "flag"), [('"a/", "!b/"', "b/,!a/"), ('"!*.py", "a/*.py"', "!*.py,b/*.py")])
def test_input_and_policy_cannot_undo_each_others_exclusions(policy, flag):
    excluded = Exclusions(applied(f"exclude = [{policy}]", exclude=flag).exclude)
    assert [path in excluded for path in ("a/x.py", "b/x.py", "c/x.py")] == [True, True, False]


def test_input_and_policy_can_undo_their_own_exclusions():
    excluded = Exclusions(applied('exclude = ["*.sql", "!schema.sql"]', exclude="*.txt,!notes.txt").exclude)
    assert [path in excluded for path in ("a.sql", "schema.sql", "a.txt", "notes.txt")] == [True, False, True, False]


@pytest.mark.parametrize(
    ("model", "engine", "used"),
    [
        ("gpt-6.3-astra", "claude", ""),
        ("gpt-6.3-astra", "codex", "gpt-6.3-astra"),
        ("claude-opus-5", "claude", "claude-opus-5"),
        ("anthropic/claude-opus-5", "codex", ""),
        ("llama3", "chat", "llama3"),
    ],
)
def test_an_agent_is_given_only_a_model_that_it_can_run(model, engine, used):
    assert applied(f'model = "{model}"', engine=engine).model == used
    assert applied(f'verify_model = "{model}"', verify_engine=engine).verify_model == used


def test_an_agent_is_given_only_an_effort_that_it_accepts():
    assert [applied('effort = "minimal"', engine=name).effort for name in ("openai", "claude")] == ["minimal", "low"]


def test_applying_it_again_changes_nothing_and_a_newer_one_wins():
    once = applied(POLICY, exclude="*.txt", max_comments="2")
    twice = apply_policy(once, POLICY.encode())
    assert (twice, settings_digest(twice)) == (once, settings_digest(once))
    newer = apply_policy(once, b'effort = "low"\nmax_comments = 9')
    assert (newer.effort, newer.instructions, newer.max_comments) == ("low", "", 2)


@pytest.mark.parametrize("written", ['["wip", " no\xa0review ", ""]', '"wip, no review"', '"""\nwip\nno review\n"""'])
def test_names_are_read_as_people_type_them(written):
    assert parse_policy(f"skip_labels = {written}".encode()).skip_labels == ("wip", "no review")
