"""The docs, `action.yml` and the code say the same."""

import json
import re
from typing import get_args

import pytest
import yaml

from reviewer.action.job import INPUTS
from reviewer.config.policy import POLICY_KEYS
from reviewer.config.settings import DEFAULT_MODEL, Settings, read_settings
from reviewer.domain.finding import Anchor, Finding, TrackedFinding
from reviewer.domain.result import Report, Reviewed
from reviewer.domain.review import Findings
from reviewer.report.json_output import as_json
from reviewer.support.errors import ERROR_CLASSES, ErrorClass
from tests.support.docs import ROOT, table

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def test_the_inputs_and_their_defaults_are_the_same_everywhere():
    declared = {name: about.get("default", "") for name, about in ACTION["inputs"].items()}
    assert set(declared) == set(INPUTS)
    assert not any(declared.get(key) for key in POLICY_KEYS), "the runner passes a default as if it had been set"
    documented = table("docs/configuration.md", "input") | {"github_token": ""}
    assert set(documented) == set(declared)
    for defaults in (documented, declared | {"github_token": "", "model": DEFAULT_MODEL}):
        settings, error = read_settings(defaults)
        assert (settings.model_dump(), error) == (Settings(model=DEFAULT_MODEL).model_dump(), None)


def test_every_error_class_has_advice_and_a_row():
    assert set(get_args(ErrorClass)) == set(ERROR_CLASSES) == set(table("docs/errors.md", "class"))


def names_in(page, header):
    """The names in a table's first column, where a cell may list several."""
    return set(re.findall(r"\w+", " ".join(table(page, header))))


def test_every_field_of_the_json_has_a_row():
    finding = Finding("F-1234abcd", Anchor("deploy.py", 8), "Title", "Body", "high", "bug")
    result = json.loads(
        as_json(Reviewed(report=Report(findings=Findings(new=(TrackedFinding.from_finding(finding),)))))
    )
    assert names_in("docs/output.md", "field") == set(result)
    assert names_in("docs/output.md", "a finding's field") == set(result["findings"][0])


def test_every_key_of_the_policy_has_a_row():
    assert names_in("docs/configuration.md", "keys") == set(POLICY_KEYS)


def test_the_readme_has_the_workflow_that_init_writes():
    assert (ROOT / "reviewer/cli/templates/workflow.yml").read_text() in (ROOT / "README.md").read_text()


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if heading:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert heading in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_architecture_page_names_every_package_and_only_files_that_exist():
    packages = {file.parent.name for file in (ROOT / "reviewer").glob("*/__init__.py")}
    assert set(table("docs/architecture.md", "package")) == packages
    for path in re.findall(r"`((?:\w+/)+(?:\w+\.py)?)`", (ROOT / "docs/architecture.md").read_text()):
        assert (ROOT / "reviewer" / path).exists() or (ROOT / path).exists(), path
