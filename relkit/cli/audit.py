"""relkit audit"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import click

from relkit.audit.gate import CHECKS, AuditRequest, audit
from relkit.cli.reporting import finish, format_option
from relkit.dependencies.formats import STANDARD_INPUT
from relkit.git.tree import FILE_LIMIT
from relkit.system.files import absolute
from relkit.system.urls import is_secure


def _address(_context: click.Context, _option: click.Parameter, url: str) -> str:
    if not is_secure(url):
        raise click.BadParameter("should be an HTTPS address (or HTTP on loopback)")
    return url


def _address_option(
    name: str, default: str, text: str
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    variable = f"RELKIT_{name.replace('-', '_').upper()}"
    return click.option(
        f"--{name}",
        metavar="URL",
        default=default,
        envvar=variable,
        show_envvar=True,
        callback=_address,
        help=text,
    )


@click.command()
@click.argument(
    "paths", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True, allow_dash=True, path_type=Path)
)
@click.option("--base", metavar="REF", help="Fail only on what was brought in since this commit.")
@click.option(
    "--shipped", is_flag=True, help="Audit only what the release ships. PATH may be its sealed SBOM."
)
@click.option(
    "--env",
    "environments",
    metavar="DIR",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Audit what is installed in this Python environment.",
)
@click.option(
    "--only", multiple=True, type=click.Choice(list(CHECKS)), help="Run just this check; can be repeated."
)
@click.option("--offline", is_flag=True, help="Use no network; what needs it is unchecked.")
@click.option(
    "--db",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Take advisories from this folder. Implies --offline.",
)
@click.option("--refresh-db", is_flag=True, help="First download the advisories that are needed into --db.")
@click.option(
    "--db-max-age",
    metavar="DAYS",
    type=click.IntRange(min=0),
    default=30,
    show_default=True,
    help="An older database is unchecked; 0 allows any age.",
)
@_address_option("osv-url", "https://api.osv.dev", "The OSV API.")
@_address_option("osv-export-url", "https://osv-vulnerabilities.storage.googleapis.com", "OSV's bulk export.")
@_address_option("deps-dev-url", "https://api.deps.dev", "The deps.dev API, for licences.")
@format_option
def command(
    paths: tuple[Path, ...],
    base: str | None,
    shipped: bool,
    environments: tuple[Path, ...],
    only: tuple[str, ...],
    offline: bool,
    db: Path | None,
    refresh_db: bool,
    db_max_age: int,
    osv_url: str,
    osv_export_url: str,
    deps_dev_url: str,
    report_format: str,
) -> None:
    """Check dependencies for advisories, licences, sources and bans, by [audit] in relkit.toml.

    Each PATH is a lockfile, an SBOM, a Go or Rust program, a folder to search, or - for requirements
    on standard input. The default is this folder.
    No code of the project or of its dependencies is run.

    \b
    Examples:
      relkit audit                                every lockfile that git does not ignore
      relkit audit --base origin/main             judge a pull request by what it brings in
      relkit audit --shipped                      only what the release ships
      relkit audit --db ~/osv --refresh-db        download the advisories, for use offline
      relkit audit --only license --offline       licences alone
      relkit audit --env .venv                    what is installed
      relkit audit release/hello.cdx.json         a release that has shipped
    """
    if refresh_db and (db is None or offline):
        raise click.UsageError("--refresh-db needs --db DIR, and cannot go with --offline")
    if base is not None and not base.strip():
        raise click.UsageError("--base is empty; name a branch or a commit")
    if shipped and base is not None:
        raise click.UsageError("--shipped cannot go with --base: a release is judged whole")
    if not (paths or environments or shipped):
        paths = (Path(),)
    # Looking for pydantic's plugins reads every installed package's metadata.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"
    standard_input = None
    if Path(STANDARD_INPUT) in paths:
        standard_input = sys.stdin.buffer.read(FILE_LIMIT + 1)
    request = AuditRequest(
        paths=tuple(dict.fromkeys(map(_located, paths))),
        environments=tuple(dict.fromkeys(map(absolute, environments))),
        base=base,
        shipped=shipped,
        only=only,
        offline=offline or db is not None,
        database=db,
        database_max_age=db_max_age,
        refresh_database=refresh_db,
        osv_url=osv_url,
        osv_export_url=osv_export_url,
        deps_dev_url=deps_dev_url,
        standard_input=standard_input,
    )
    finish(audit(request), report_format)


def _located(path: Path) -> Path:
    """Spell folders as git and the config know them. A file keeps its name, which tells its format."""
    if path.is_dir():
        return path.resolve()
    return path.parent.resolve() / path.name
