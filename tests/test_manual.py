"""The manual's links lead somewhere, and it names all that the API and the command line offer."""

import re
from pathlib import Path

import pytest

from tests.test_docs import FENCE, PAGES, ROOT
from upperhand.cli import main
from upperhand.model.errors import STATUS

LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")
REQUESTS = ["Select", "Rank", "Reward", "Track", "Alias", "NewKey", "ArmChanges"]
SETTINGS = ["Definition", "Arm", "RewardSettings", "Metric", "Finish"]


def prose(page: Path):
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def code_words(*pages):
    spans = (span for page in pages for span in re.findall(r"`([^`]+)`", prose(page)))
    return {word for span in spans for word in re.findall(r"[\w-]+", span)}


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_lead_somewhere(page):
    for path, anchor in LINK.findall(prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = {path for path, _ in LINK.findall(prose(ROOT / "README.md"))}
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= listed


def test_every_command_is_on_its_page():
    assert set(main.list_commands(None)) <= code_words(ROOT / "docs/cli.md")


def test_every_call_error_and_field_is_named(service):
    api = service.ok("GET", "/openapi.json")
    steps = {word for path in api["paths"] for word in re.findall(r"[\w-]+", path)}
    assert steps | set(STATUS) <= code_words(ROOT / "docs/api.md")
    schemas = api["components"]["schemas"]
    fields = {field for name in REQUESTS + SETTINGS for field in schemas[name]["properties"]}
    assert fields <= code_words(*PAGES)
