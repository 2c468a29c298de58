import re

import pytest

from relkit.config.load import parse_settings
from tests.support.needs import CHECKOUT


@pytest.mark.parametrize(("page", "table"), [("audit.md", "audit"), ("sbom.md", "sbom")])
def test_the_manuals_examples_are_valid(page, table):
    examples = re.findall(r"```toml\n(.*?)```", (CHECKOUT / "docs" / page).read_text("utf-8"), re.DOTALL)
    assert examples
    assert all(parse_settings(each.encode(), page).model_fields_set == {table} for each in examples)
