"""The gate's plain rules must be the [audit] table, key for key."""

import sys

from relkit.config.audit import AuditPolicy
from relkit.config.audit_rules import AuditRules
from tests.support.commands import run


def test_no_config_gives_the_rules_of_an_empty_table():
    assert AuditPolicy().rules() == AuditRules()


def test_an_audit_with_no_config_never_imports_pydantic(tmp_path):
    (tmp_path / "requirements.txt").write_text("idna==3.7\n")
    command = [sys.executable, "-X", "importtime", "-m", "relkit", "audit", "--offline"]
    done = run(*command, cwd=tmp_path).exits(3)
    assert "relkit.audit.gate" in done.stderr and "pydantic" not in done.stderr
