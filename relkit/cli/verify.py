import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from relkit.cli.reporting import finish, format_option

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("what", nargs=-1, type=click.Path())
@click.option(
    "--key",
    metavar="FILE",
    type=_FILE,
    multiple=True,
    help="Trust this PEM, minisign or OpenPGP key; any one will do.",
)
@click.option("--repo", metavar="OWNER/REPO", help="Trust the workflows of this repository.")
@click.option(
    "--signer-workflow", metavar="PATH", help="The signer: OWNER/REPO/.github/workflows/FILE[@REF]."
)
@click.option("--source-ref", metavar="REF", help="The full ref that the workflow ran on.")
@click.option("--source-digest", metavar="COMMIT", help="The full commit that the workflow ran on.")
@click.option("--deny-self-hosted-runners", is_flag=True, help="Accept only runners that GitHub hosts.")
@click.option("--identity", metavar="NAME", help="Trust the certificate with this address or email.")
@click.option("--issuer", metavar="URL", help="The OIDC issuer. Default: GitHub Actions.")
@click.option("--dev", is_flag=True, help="Trust your development key, and nothing else.")
@click.option("--bundle", metavar="FILE", type=_FILE, help="Use these bundles (.json or .jsonl).")
@click.option("--trusted-root", metavar="FILE", type=_FILE, help="Default: that of public Sigstore.")
@click.option("--predicate-type", metavar="URI", help="Accept only attestations of this type.")
@click.option("--signature-only", is_flag=True, help="Accept a plain signature, and claim no provenance.")
@click.option("--checksums-only", is_flag=True, help="Accept a release that nobody signed, by its checksums.")
@click.option("--pattern", "patterns", metavar="GLOB", multiple=True, help="Check only the files that match.")
@click.option(
    "--output",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the files that passed in this folder.",
)
@click.option("--offline", is_flag=True, help="Make no connection.")
@click.option("--version", metavar="V", help="The release must be this version.")
@click.option(
    "--source", metavar="DIR", type=_FOLDER, help="Check the pins at the attested commit, in this clone."
)
@click.option("--workflows", is_flag=True, help="Check the pins in these repositories or files instead.")
@click.option("--follow", is_flag=True, help="With --workflows FILE: also check what it calls locally.")
@click.option("--online", is_flag=True, help="Also check pins against the repositories that they name.")
@format_option
def command(
    what: tuple[str, ...],
    bundle: Path | None,
    version: str | None,
    source: Path | None,
    patterns: tuple[str, ...],
    output: Path | None,
    workflows: bool,
    follow: bool,
    online: bool,
    report_format: str,
    **trust: Any,
) -> None:
    """Check a release: a folder, files, a digest, a URL, or a package or an image.

    WHAT may also be github:OWNER/REPO[@TAG], pypi:NAME@VERSION, npm:NAME@VERSION or oci:IMAGE.
    With no trust flag it uses [trust] in relkit.toml. With no WHAT it checks release/ and this
    repository's workflows, whichever exist.

    \b
    Examples:
      relkit verify github:acme/hello@v1.2.0
      relkit verify github:acme/hello --pattern '*linux-x64*' --output .
      relkit verify npm:@acme/hello@1.2.0 --repo acme/hello
      relkit verify hello-linux-x64.tar.gz --repo acme/hello
      relkit verify downloaded/ --key ~/keys/hello.pub --version 1.2.0
      relkit verify release --source .
      relkit verify --workflows --online
    """
    # An unset variable, as in --source-ref "$REF", must not turn a check off.
    for name, value in (trust | {"version": version}).items():
        if value == "":
            raise click.UsageError(f"--{name.replace('_', '-')} is empty")
    if online and trust["offline"]:
        raise click.UsageError("--online and --offline contradict each other")
    is_about_a_release = any(
        (bundle, version, source, patterns, output, *(trust | {"offline": False}).values())
    )
    if workflows and is_about_a_release:
        raise click.UsageError("--workflows checks no release; for the pins that built one, use --source")
    if follow and not workflows:
        raise click.UsageError("--follow goes with --workflows")
    if workflows:
        from relkit.pins.check import check_workflows

        paths = [Path(path) for path in what]
        finish(check_workflows(paths, online=online, follows_calls=follow), report_format)

    # No plugin should see what is verified, and looking for them reads every installed package's metadata.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"
    from relkit.model.version import Version
    from relkit.verify.listing import VerifyOptions
    from relkit.verify.run import verify_arguments, verify_project
    from relkit.verify.trust.flags import TrustFlags

    flags = TrustFlags(**trust)
    options = VerifyOptions(None, bundle, source, online, patterns, output)
    if version:
        options = replace(options, version=Version.parse(version))
    if what:
        finish(verify_arguments(what, flags, options), report_format)
    finish(verify_project(flags, options, needs_a_release=is_about_a_release), report_format)
