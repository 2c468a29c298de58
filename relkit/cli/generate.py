"""`relkit generate`"""

from pathlib import Path

import click

from relkit.config.load import load_workspace
from relkit.model.report import Status
from relkit.pins.check import check_workflows
from relkit.system import console
from relkit.system.errors import CheckError
from relkit.workflows.generate import plan_changes


@click.command()
@click.option("--check", is_flag=True, help="Write nothing; show the differences, and fail if there are any.")
def command(check: bool) -> None:
    """Write the release, promote, revert and gate workflows, and any others that relkit.toml asks for.

    Pins that Dependabot or `relkit pin` updated are kept; any other edit to these files is undone.
    Workflows that relkit did not write are left alone.

    \b
    Examples:
      relkit generate
      relkit generate --check
    """
    changes = plan_changes(load_workspace(Path()))
    if not changes:
        console.result("The workflows match relkit.toml")
        return
    if check:
        for change in changes:
            console.result("\n".join(map(console.printable, change.describe())))
        names = ", ".join(change.name for change in changes)
        raise CheckError(f"relkit.toml asks for other contents of {names}; run `relkit generate` and commit")
    for change in changes:
        change.apply()
        verb = "Wrote" if change.new else "Removed"
        console.result(console.printable(f"{verb} {change.name}"))
    written = [change.path for change in changes if change.new]
    if written and check_workflows(written).count(Status.FAIL):
        console.warn("a step from relkit.toml is not pinned, so the gate will fail; run `relkit pin`")
