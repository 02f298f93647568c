"""An `exclude` pattern holds, or is refused with the right spelling."""

import pytest

from reviewer.config.exclusions import Exclusions, combine_patterns, read_patterns

PATHS = ["vendor/lib/a.go", "api/x.pb.go", "api/x.go", "docs/a.md"]


def excluded_by(patterns):
    return [path for path in PATHS if path in Exclusions(patterns)]


@pytest.mark.parametrize(
    "given",
    [
        "vendor/, *.pb.go",
        '["vendor/**", "*.pb.go"]',
        "[vendor, *.pb.go]",
        "[\r\n  'vendor/', # theirs, not ours\r\n  # docs, api\r\n  '*.pb.go',\r\n]",
        "- vendor/\n- '*.pb.go'",
        "{vendor/**,**/*.pb.{go,py}}",
        "\ufeff./vendor\n# not ours: docs, api\n*.pb.{go}",
        "vendor\\lib\\*.go, api/**.pb.go",
        "[Vv]endor, *.pb.g[o]",
        ["vendor\\lib", "./api/*.pb.{go,py}", " "],
    ],
)
def test_patterns_of_other_tools_are_translated(given):
    assert excluded_by(read_patterns(given)) == PATHS[:2]


@pytest.mark.parametrize(
    "given",
    ['["vendor/"', "*.{js,ts", "*.@(js|ts)", "^vendor/.*$", r".*\.go", ":!vendor", "vendor/ docs/", "a;b", "../vendor"],
)
def test_what_could_match_nothing_is_refused_with_an_example(given):
    with pytest.raises(ValueError, match=r"write|put commas|start at"):
        read_patterns(given)


@pytest.mark.parametrize("given", [["vendor/, payments/"], "payments #third party"])
def test_a_comma_or_a_comment_inside_one_pattern_is_refused(given):
    with pytest.raises(ValueError, match="write"):
        read_patterns(given)


@pytest.mark.parametrize("given", ["vendor docs", "node_modules dist build", "keys.py src/salary.py"])
def test_names_with_only_spaces_between_are_refused(given):
    with pytest.raises(ValueError, match="put commas"):
        read_patterns(given)


@pytest.mark.parametrize("given", ["My Files/", r"My\ Files", "/My Files", "My Files/a b.txt", "a b.txt"])
def test_a_name_may_hold_a_space(given):
    assert "My Files/a b.txt" in Exclusions(read_patterns(given))


def test_gitignore_patterns_stay_as_they_are():
    patterns = ("# why", "docs/", "!docs/a.md", "**/*.snap", "My Files/", "{{name}}/", r"app/\[id\]/", "app/(shop)/")
    assert read_patterns("\n".join(patterns)) == patterns


def test_accents_match_in_either_form():
    assert "cafe\u0301/a.py" in Exclusions(["caf\u00e9/"])


def test_one_list_cannot_include_what_another_excludes():
    policy, flag = ("vendor/",), ("*.go", "!vendor/", "!a.go", "!x.go")
    assert excluded_by(combine_patterns(policy, flag)) == PATHS[:2]
    assert (combine_patterns(policy, ()), combine_patterns(combine_patterns(policy, flag), flag)) == (
        policy,
        combine_patterns(policy, flag),
    )
