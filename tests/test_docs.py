"""The manual is held to the product: its commands run, its configs load, its links and tests exist."""

import os
import re
import sys
from pathlib import Path

import pytest

from relkit.config.load import parse_settings
from tests.support.commands import run
from tests.support.needs import CHECKOUT

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_tutorials_commands_print_what_it_says(tmp_path, home):
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    tutorial = CHECKOUT / "docs/tutorial.md"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    printed = (
        run("sh", "-euc", "\n".join(blocks(tutorial, "sh")), cwd=tmp_path, env={"PATH": path}).exits(0).stdout
    )
    promised = blocks(tutorial, "text")
    assert len(promised) == 4
    assert re.search(".*".join(map(re.escape, promised)), printed, re.DOTALL), printed


def test_every_config_in_the_manual_loads():
    configs = [(page.name, text) for page in PAGES for text in blocks(page, "toml")]
    assert len(configs) > 10
    for name, text in configs:
        parse_settings(text.encode(), name)


@each_page
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", page.read_text()):
        destination = page.parent / target if target else page
        assert destination.exists(), target
        assert not anchor or anchor in anchors(destination), f"{target}#{anchor}"


def test_every_security_claim_names_a_test_that_exists():
    text = (CHECKOUT / "SECURITY.md").read_text()
    claims = text.partition("## What relkit defends against")[2].partition("\n## ")[0]
    rows = [row for row in claims.splitlines() if row.startswith("| ") and not row.startswith("| Claim")]
    assert len(rows) > 20
    for row in rows:
        named = re.findall(r"`(\S+\.py)::(\w+)`", row)
        assert named, row
        for file, test in named:
            assert f"def {test}(" in (CHECKOUT / "tests" / file).read_text(), f"{file}::{test}"


def test_nothing_installs_relkit_by_its_bare_name():
    """On PyPI that name is another project's."""
    by_name = re.compile(
        r"\b(pipx?|uv|uvx)\b[^\n|`]*?(install|add|run|uvx)( +-\S+)* +['\"]?relkit(?![\w/.-])|uvx relkit"
    )
    assert by_name.search("pip install -U relkit==1") and not by_name.search("pip install ./relkit")
    generated = [
        path for folder in ("templates", "workflows", "installers") for path in (CHECKOUT / folder).rglob("*")
    ]
    for path in [*PAGES, *filter(Path.is_file, generated)]:
        assert not by_name.search(path.read_text()), path
