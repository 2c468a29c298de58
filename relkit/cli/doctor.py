"""`relkit doctor`"""

from pathlib import Path

import click

from relkit.audit.gate import AuditRequest
from relkit.cli import audit
from relkit.cli.reporting import finish, format_option
from relkit.config.load import load_workspace
from relkit.init.doctor.github import check_github, unread_settings
from relkit.init.doctor.project import check_project


@click.command()
@click.option("--fix", is_flag=True, help="Make the settings that are missing on GitHub. Loosens nothing.")
@click.option("--offline", is_flag=True, help="Use no network; what needs it is unchecked.")
@format_option
def command(fix: bool, offline: bool, report_format: str) -> None:
    """Run what a release's gate will run, and read the repository's settings from GitHub.

    It builds nothing. Reading and making the settings takes the token of an admin of the repository,
    from GH_TOKEN or from gh's login.

    \b
    Examples:
      relkit doctor             say what would stop a release, or leave its key unguarded
      relkit doctor --fix       make the environments and the tag ruleset, and store the key
      relkit doctor --offline   check only the files
    """
    if fix and offline:
        raise click.UsageError("--fix changes settings on GitHub, so it cannot go with --offline")
    workspace = load_workspace(Path())
    report = check_project(workspace, _audit_of_the_gate(offline=offline))
    if offline:
        report += unread_settings(workspace.config.project.home, "this run is --offline")
    else:
        report += check_github(workspace, fix=fix)
    finish(report, report_format)


def _audit_of_the_gate(*, offline: bool) -> AuditRequest:
    """Return the request of `relkit audit --shipped`, with that command's defaults and variables."""
    defaults = audit.command.make_context("audit", []).params
    return AuditRequest(
        paths=(),
        environments=(),
        base=None,
        shipped=True,
        only=(),
        offline=offline,
        database=None,
        database_max_age=defaults["db_max_age"],
        refresh_database=False,
        osv_url=defaults["osv_url"],
        osv_export_url=defaults["osv_export_url"],
        deps_dev_url=defaults["deps_dev_url"],
    )
