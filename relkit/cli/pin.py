"""`relkit pin`"""

import uuid
from pathlib import Path

import click

from relkit.model.report import Status
from relkit.pins.fix.plan import plan_pins
from relkit.report.actions import in_actions
from relkit.report.wording import describe
from relkit.system import console
from relkit.system.errors import IncompleteError
from relkit.system.secrets import mask_secrets


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Print a diff, and change nothing.")
def command(paths: tuple[Path, ...], dry_run: bool) -> None:
    """Rewrite actions and reusable workflows to commits, and images to digests.

    Each PATH is a repository, a folder in one, or a file; the default is this repository. What is
    pinned already, or excepted in [pins], stays as it is. Exits 3 if anything else is left unpinned.

    \b
    Examples:
      relkit pin
      relkit pin --dry-run
      relkit pin .github/workflows/release.yml
    """
    plan = plan_pins(paths)
    if not dry_run:
        for change in plan.changes:
            change.apply()
    elif plan.changes:
        _print_diff(plan.diff())
    for result in plan.report.results:
        if result.status is Status.PASS and not dry_run:
            console.say(console.printable(describe(result)))
        elif result.status in (Status.WARN, Status.UNCHECKED):
            console.warn(console.printable(describe(result)))
    pinned = plan.report.count(Status.PASS) + plan.report.count(Status.WARN)
    left = plan.report.count(Status.UNCHECKED)
    count = f"{_count_of(pinned, 'reference')} in {_count_of(len(plan.changes), 'file')}"
    if dry_run:
        console.say(f"Would pin {count}")
    else:
        console.result(f"Pinned {count}")
    if left:
        raise IncompleteError(f"could not pin everything; see above for the {left:,} left alone")


def _print_diff(diff: str) -> None:
    text = diff.removesuffix("\n")
    if in_actions() and any(console.printable(line) != line for line in text.split("\n")):
        # The runner would obey a workflow command in the diff. `git apply` passes over these two lines.
        marker = uuid.uuid4().hex
        text = f"::stop-commands::{marker}\n{text}\n::{marker}::"
    console.exact_result(text)
    if mask_secrets(diff) != diff:
        raise IncompleteError(
            "a secret beside a pin is masked, so this diff will not apply; run `relkit pin`"
        )


def _count_of(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"
