"""The README's and the manual's code blocks run, and the API reference is complete."""

import re

import pytest

import preproc
from tests.pages import ROOT, blocks, run_page

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def _starts_ray(page):
    """Such a page is run by tests/data/cluster_cases.py, where there is no network."""
    return any(re.search(r"\b(import|from) ray\b", code) for code, _ in blocks(page))


@pytest.mark.needs("tensorflow", "tensorflow_text", "keras", "jax", "torch")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page) and not _starts_ray(page)], ids=lambda page: page.name
)
def test_page(page, tmp_path):
    run_page(page, tmp_path)


def test_the_reference_has_every_public_name():
    listed = re.findall(r"(?m)^::: [\w.]+\.(\w+)$", (ROOT / "docs" / "api.md").read_text("utf-8"))
    assert set(preproc.__all__) <= set(listed)


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\]\((docs/\w+\.md)", PAGES[0].read_text("utf-8")))
    assert linked >= {f"docs/{page.name}" for page in PAGES[1:]} - {"docs/index.md"}
