"""The gate's plain rules must be the [audit] table, key for key."""

import sys

from relkit.config.audit import AuditPolicy, LicensePolicy, SourcePolicy
from relkit.config.audit_rules import AuditRules, LicenseRules, SourceRules
from tests.support.commands import run


def test_no_config_gives_the_rules_of_an_empty_table():
    assert AuditPolicy().rules() == AuditRules()


def test_the_rules_have_no_key_that_the_table_lacks():
    for rules, table in (
        (AuditRules, AuditPolicy),
        (LicenseRules, LicensePolicy),
        (SourceRules, SourcePolicy),
    ):
        assert set(rules._fields) == set(table.model_fields)


def test_an_audit_with_no_config_never_imports_pydantic(tmp_path):
    (tmp_path / "requirements.txt").write_text("idna==3.7\n")
    command = [sys.executable, "-X", "importtime", "-m", "relkit", "audit", "--offline"]
    done = run(*command, cwd=tmp_path).exits(3)
    assert "relkit.audit.gate" in done.stderr and "pydantic" not in done.stderr
