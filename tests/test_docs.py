import re
from pathlib import Path

import pytest

from gnnbench.config.reference import reference

ROOT = Path(__file__).parents[1]


def test_the_reference_page_is_the_schemas():
    assert (ROOT / "docs/keys.md").read_text(encoding="utf-8") == reference()


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda page: page.name
)
def test_each_link_leads_to_a_file(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
