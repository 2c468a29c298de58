"""What GoReleaser's config says of the project, its checksum files, its notes, its tap and its bucket."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from relkit.config.channels import SeparateRepository
from relkit.config.project import Hosting, Project
from relkit.dependencies.shape import Table
from relkit.init.importers.goreleaser.config import Templates
from relkit.init.importers.goreleaser.template import mark
from relkit.init.importers.settings import ANY_PROJECT, ToolSettings
from relkit.model import names
from relkit.model.repository import Repository
from relkit.model.spdx import spdx_expression
from relkit.system.urls import GITHUB

# The lines of a formula's `install` that relkit's own formula has too.
_INSTALL_LINE = re.compile(r'(?P<kind>bin|man[1-8]|\w+_completion)\.install "(?P<path>[^"]+)"( => "[^"]+")?')


def project_table(config: ToolSettings, templates: Templates) -> Table:
    """Return [project] from the first table that states each fact."""
    sources = [config.table("metadata")]
    sources += [
        table for key in ("brews", "homebrew_casks", "scoops", "nfpms") for table in config.tables(key)
    ]
    project: dict[str, str] = {}
    for source in sources:
        stated = {
            key: templates.fixed_text(source, key)
            for key in ("description", "license", "homepage", "maintainer")
        }
        stated["maintainer"] = stated["maintainer"] or next(
            iter(templates.texts(source, "maintainers")), None
        )
        stated["license"] = spdx_expression(stated["license"] or "") or stated["license"]
        for key, value in stated.items():
            line = (value or "").strip().partition("\n")[0]
            if line and key not in project and source.fits(key, Project, {**ANY_PROJECT, key: line}):
                project[key] = line
    return project


def release_table(config: ToolSettings, templates: Templates, repository: Repository) -> Table:
    """Return [release]."""
    release = config.table("release")
    table: dict[str, Any] = {"checksums": _checksums(config.table("checksum"), templates)}
    changelog = config.table("changelog")
    # GoReleaser writes the notes from the commits, and never from a changelog.
    if not (templates.is_true(changelog, "disable") or templates.is_true(changelog, "skip")):
        table["notes"] = "github"
    changelog.text("use")
    if any(key in changelog for key in ("filters", "groups", "format")):
        changelog.leave_all("GitHub writes the notes, from pull requests; shape them in .github/release.yml")
    if templates.text(release, "make_latest") == "false":
        table["latest"] = False
    place = [templates.fixed_text(release.table("github"), key) or "" for key in ("owner", "name")]
    if all(place) and "/".join(place).lower() != repository.path.lower():
        release.leave("github", f"relkit publishes to {repository.path}; see repository under [project]")
    if release.text("prerelease") == "true":
        release.leave("prerelease", "the version decides that; to hold releases back, set channel under [ci]")
    if release.flag("draft"):
        release.leave(
            "draft", "relkit publishes once all files are there; to approve first, protect the environment"
        )
    if templates.is_true(release, "disable"):
        release.leave(
            "disable", "relkit publishes to GitHub Releases; for another host, set url under [release]"
        )
    for formula in [*config.tables("brews"), *config.tables("homebrew_casks")][:1]:
        wanted = {
            "install-note": templates.fixed_text(formula, "caveats"),
            "homebrew-depends": list(_formula_dependencies(formula)),
        }
        table |= {
            key: value for key, value in wanted.items() if value and formula.fits(key, Hosting, {key: value})
        }
    for scoop in config.tables("scoops")[:1]:
        if scoop.fits("depends", Hosting, {"scoop-depends": scoop.texts("depends")}):
            table["scoop-depends"] = scoop.texts("depends")
    return table


def _checksums(checksum: ToolSettings, templates: Templates) -> list[str]:
    if checksum.flag("disable"):
        checksum.skip()
        return []
    if checksum.text("algorithm", "sha256") != "sha256":
        checksum.leave_all("relkit writes only SHA-256, so scripts that check this file must change")
        return []
    default = "{{ .ProjectName }}_{{ .Version }}_checksums.txt"
    if checksum.flag("split"):
        default = "{{ .ArtifactName }}.{{ .Algorithm }}"
        templates = templates.with_fields(ArtifactName=mark("asset"), Algorithm="sha256")
    name = templates.text(checksum, "name_template", default)
    if not name or name == names.SUMS or not checksum.fits("name_template", Hosting, {"checksums": [name]}):
        return []
    return [name]


def _formula_dependencies(formula: ToolSettings) -> Iterator[str | Table]:
    for dependency in formula.tables("dependencies", short="name"):
        name = dependency.text("name") or dependency.text("formula")
        system = dependency.text("os").replace("mac", "macos")
        if not name or dependency.text("type") in ("optional", "build"):
            dependency.leave_all("relkit's formula lists only formulae that the program needs")
        elif system:
            yield {"name": name, "os": system}
        else:
            yield name


def channel_tables(config: ToolSettings, templates: Templates) -> dict[str, Table]:
    """Return [channels]. The tap holds them, or with no tap the bucket."""
    for cask in config.tables("homebrew_casks")[:1]:
        cask.leave(
            "", "relkit writes a formula; delete the cask from the tap, and tell its users to reinstall"
        )
    tap = _repository([*config.tables("brews"), *config.tables("homebrew_casks")], templates)
    bucket = _repository(config.tables("scoops"), templates)
    if not (tap or bucket):
        return {}
    tables: dict[str, Table] = {"channels": {"repository": tap or bucket}}
    if tap and bucket and tap != bucket:
        tables["channels.scoop"] = {"repository": bucket}
    return tables


def _repository(entries: Sequence[ToolSettings], templates: Templates) -> str | None:
    for other in entries[1:]:
        other.leave_all(
            "relkit keeps one formula and one Scoop manifest for each channel; update this one yourself"
        )
    if not entries:
        return None
    entry = entries[0]
    if templates.is_true(entry, "skip_upload"):
        entry.skip()
        return None
    project = templates.fields["ProjectName"]
    if (name := templates.fixed_text(entry, "name") or project) != project:
        entry.leave(
            "name", f"relkit names it {project}, so users of {name} get no updates until they reinstall"
        )
    place = entry.table(next((key for key in ("tap", "bucket") if key in entry), "repository"))
    owner, repository = templates.fixed_text(place, "owner"), templates.fixed_text(place, "name")
    address = templates.fixed_text(place.table("git"), "url")
    if owner and repository:
        address = address or f"{GITHUB}/{owner}/{repository}"
    if address and entry.fits("repository", SeparateRepository, {"repository": address}):
        return address
    entry.leave("repository", "set repository under [channels]")
    return None


def test_arguments(config: ToolSettings, templates: Templates) -> list[str]:
    """Return the arguments of a formula's test that does no more than start the program."""
    for formula in config.tables("brews")[:1]:
        if "test" not in formula:
            break
        # Ruby's #{bin} would be taken for a placeholder.
        written = templates.fill(formula, "test", formula.text("test").replace("#{bin}/", "")) or ""
        if re.fullmatch(r'system "[\w .=-]+"(, "[\w.=-]+")*', written.strip()):
            return re.findall(r"[\w.=-]+", written)[2:]
        formula.leave(
            "test", "relkit's formula only starts the program; give its arguments as test under [build]"
        )
    return []


def installed_extras(config: ToolSettings, templates: Templates) -> dict[str, list[str]]:
    """Return the paths in the archive that the formula installs as `man` and as `completions`."""
    found: dict[str, list[str]] = {"man": [], "completions": []}
    for formula in config.tables("brews")[:1]:
        for key in ("install", "extra_install"):
            for line in filter(None, map(str.strip, (templates.text(formula, key) or "").splitlines())):
                match = _INSTALL_LINE.fullmatch(line)
                if match is None:
                    formula.leave(
                        key, f"relkit writes the formula, without {line!r}; see man, completions and data"
                    )
                elif match["kind"].startswith("man"):
                    found["man"].append(match["path"])
                elif match["kind"] != "bin":
                    found["completions"].append(match["path"])
    for cask in config.tables("homebrew_casks")[:1]:
        found["man"] += templates.texts(cask, "manpages") + templates.texts(cask, "manpage")
        found["completions"] += [
            path
            for shell in cask.table("completions")
            for path in templates.texts(cask.table("completions"), shell)
        ]
    return found
