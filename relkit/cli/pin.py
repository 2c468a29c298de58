from pathlib import Path

import click

from relkit.model.report import Status
from relkit.pins.change import diff
from relkit.pins.fix import plan_pins
from relkit.report.actions import in_actions
from relkit.report.wording import describe
from relkit.system import console
from relkit.system.errors import IncompleteError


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
        _print_diff(diff(plan.changes))
    for result in plan.report.results:
        if result.status is Status.PASS and not dry_run:
            console.say(console.printable(describe(result)))
        elif result.status is Status.UNCHECKED:
            console.warn(console.printable(describe(result)))
    pinned, left = plan.report.count(Status.PASS), plan.report.count(Status.UNCHECKED)
    count = f"{_some(pinned, 'reference')} in {_some(len(plan.changes), 'file')}"
    if dry_run:
        console.say(f"Would pin {count}")
    else:
        console.result(f"Pinned {count}")
    if left:
        raise IncompleteError(f"could not pin everything; see the {_some(left, 'warning')} above")


def _print_diff(text: str) -> None:
    lines = text.removesuffix("\n").split("\n")
    # The runner would obey a workflow command in the diff. Elsewhere it is exact, so that it applies.
    console.result("\n".join(map(console.printable, lines) if in_actions() else lines))


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
