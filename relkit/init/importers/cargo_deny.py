"""cargo-deny's config, as [audit]."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from relkit.config.audit import AuditPolicy, LicensePolicy, SourcePolicy
from relkit.dependencies.shape import Table, reading
from relkit.init.importers.settings import ImportRequest, ToolSettings
from relkit.init.projects.draft import ConfigDraft, folders_upwards, read_manifest, read_source

_CRATES_IO = ("https://github.com/rust-lang/crates.io-index", "sparse+https://index.crates.io/")
_HOSTS = {"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}
_LEVELS = {"deny": "fail", "warn": "warn"}
_NOTICES = {"unmaintained": "all", "unsound": "workspace", "notice": "all"}

# They steer cargo-deny's own run or its output. relkit reads Cargo.lock, which holds every feature.
_NO_EFFECT = """
output feature-depth all-features graph.all-features
advisories.version advisories.db-path advisories.git-fetch-with-cli advisories.maximum-db-staleness
advisories.unused-ignored-advisory licenses.version licenses.confidence-threshold
licenses.unused-allowed-license licenses.unused-license-exception licenses.private.ignore
licenses.private.registries bans.highlight bans.allow-wildcard-paths bans.allow-workspace
sources.unused-allowed-source sources.unused-allowed-org
"""
_KEEP = "relkit has no such check; keep cargo-deny for it, as a step of gate under [ci]"
_EVERYTHING = "relkit audits all of Cargo.lock; ignore under [audit] what never ships"
_OLD_LICENCE_RULES = ("copyleft", "deny", "default", "allow-osi-fsf-free")
_WHAT_TO_DO = {
    **{
        f"{table}{key}": _EVERYTHING for table in ("", "graph.") for key in ("targets", "exclude", "features")
    },
    **{
        f"bans.{key}": _KEEP
        for key in ("allow", "features", "build", "workspace-dependencies", "std-replacements")
    },
    **{
        f"licenses.{key}": "relkit allows only the licences in allow; list them" for key in _OLD_LICENCE_RULES
    },
    "licenses.clarify.license-files": "relkit does not watch those files; check the licence on upgrades",
    "licenses.private.ignore-sources": 'ignore those crates under [audit], with check = "license"',
    "bans.skip-tree": 'ignore each of its crates under [audit], with check = "duplicate"',
}
# Settings that ask for nothing while they have this value.
_IDLE: dict[str, Table] = {
    "graph": {"no-default-features": False, "exclude-unpublished": False},
    "advisories": {"vulnerability": "deny"},
    "licenses": {
        "include-build": True,
        "unlicensed": "deny",
        "default": "deny",
        "copyleft": "deny",
        "allow-osi-fsf-free": "neither",
    },
    "bans": {
        "workspace-default-features": "allow",
        "external-default-features": "allow",
        "multiple-versions-include-dev": False,
    },
}


def apply(request: ImportRequest, draft: ConfigDraft) -> ConfigDraft:
    """Return the draft with cargo-deny's policy."""
    path = _nearest(request.root, "deny.toml")
    if path is None:
        return draft
    files = [_DenyFile(request.root, path)]
    if exceptions := _nearest(request.root, "deny.exceptions.toml"):
        files.append(_DenyFile(request.root, exceptions))
    with reading(str(path)):
        tables = files[0].tables()
        for file in files[1:]:
            tables["audit.licenses"]["exceptions"] += file.exceptions(file.settings)
    leftovers = (left for file in files for left in file.settings.leftovers(_NO_EFFECT.split(), _WHAT_TO_DO))
    return replace(
        draft,
        tables=draft.tables_with(tables),
        imported=(*draft.imported, *(file.settings.file for file in files)),
        leftovers=(*draft.leftovers, *leftovers),
    )


def _nearest(root: Path, name: str) -> Path | None:
    paths = (folder / f"{start}{name}" for folder in folders_upwards(root) for start in ("", ".", ".cargo/"))
    return next((path for path in paths if path.is_file()), None)


class _DenyFile:
    def __init__(self, root: Path, path: Path) -> None:
        self.settings = ToolSettings(read_manifest(path), Path(os.path.relpath(path, root)).as_posix())
        self._lines = read_source(path).splitlines()

    def tables(self) -> dict[str, dict[str, Any]]:
        for title, idle in _IDLE.items():
            for key, value in idle.items():
                if self.settings.table(title).peek(key) == value:
                    self.settings.table(title).text(key)
        bans = self.settings.table("bans")
        audit = {
            **self._advisories(self.settings.table("advisories")),
            "duplicates": _LEVELS.get(bans.text("multiple-versions", "warn")),
            "wildcards": _LEVELS.get(bans.text("wildcards")),
            "ban": list(self._bans(bans)),
        }
        if self.settings.table("graph").flag("exclude-dev") or self.settings.flag("exclude-dev"):
            audit["development"] = "skip"
        audit["ignore"] += [
            {"check": "duplicate", **rule}
            for entry in bans.tables("skip", short="crate")
            if (rule := self._rule(entry))
        ]
        return {
            "audit": audit,
            "audit.licenses": self._licences(self.settings.table("licenses")),
            "audit.sources": self._sources(self.settings.table("sources")),
        }

    def _advisories(self, advisories: ToolSettings) -> dict[str, Any]:
        audit: dict[str, Any] = {"fail-notices": [], "fail-direct-notices": [], "ignore": []}
        for kind, default in _NOTICES.items():
            scope = advisories.text(kind, default)
            if scope in ("all", "deny", "transitive"):
                audit["fail-notices"].append(kind)
            elif scope == "workspace":
                audit["fail-direct-notices"].append(kind)
            if scope == "transitive":
                advisories.leave(
                    kind,
                    "relkit fails on such a notice in a direct dependency too; ignore any that you accept",
                )
        audit["yanked"] = _LEVELS.get(advisories.text("yanked", "warn"))
        if advisories.flag("disable-yank-checking"):
            audit["yanked"] = None
        severity = advisories.text("severity-threshold", "none").lower()
        if severity != "none" and advisories.fits("severity-threshold", AuditPolicy, {"severity": severity}):
            audit["severity"] = severity
        if any("github.com/rustsec/advisory-db" not in url.lower() for url in advisories.texts("db-urls")):
            advisories.leave(
                "db-urls", "relkit asks OSV, which has RustSec's advisories but not your own database's"
            )
        for entry in advisories.tables("ignore", short="crate"):
            name = entry.text("id") or entry.text("crate")
            if re.fullmatch(r"[A-Z]+-\w{4}-[\w-]+", name):
                audit["ignore"].append({"id": name, "reason": self._reason(entry, name)})
            elif rule := self._rule(entry):
                audit["ignore"].append({"check": "yanked", **rule})
        return audit

    def _bans(self, bans: ToolSettings) -> Iterator[Table]:
        for entry in bans.tables("deny", short="crate"):
            if "wrappers" in entry or entry.flag("deny-multiple-versions"):
                entry.leave_all(_KEEP)
            elif rule := self._rule(entry):
                if instead := entry.text("use-instead"):
                    rule["reason"] += f"; use {instead}"
                yield rule

    def _licences(self, licences: ToolSettings) -> dict[str, Any]:
        overrides = []
        for entry in licences.tables("clarify"):
            if rule := self._rule(entry):
                rule["license"] = entry.text("expression")
                if entry.fits("expression", LicensePolicy, {"overrides": [rule]}):
                    overrides.append(rule)
        licences.table("private")
        allowed = self._allowed(licences)
        checks_development = licences.flag("include-dev")
        policy = {"allow": allowed, "exceptions": self.exceptions(licences), "overrides": overrides}
        if allowed and not checks_development:
            return {**policy, "development": False}
        return policy

    def exceptions(self, licences: ToolSettings) -> list[Table]:
        """Return the further licences that single crates may have."""
        found = ((self._rule(entry), self._allowed(entry)) for entry in licences.tables("exceptions"))
        return [{**rule, "allow": allowed} for rule, allowed in found if rule and allowed]

    def _allowed(self, table: ToolSettings) -> list[str]:
        return [
            name for name in table.texts("allow") if table.fits("allow", LicensePolicy, {"allow": [name]})
        ]

    def _sources(self, sources: ToolSettings) -> dict[str, Any]:
        registries = sources.texts("allow-registry")
        if sources.peek("allow-registry") is None:
            registries = [_CRATES_IO[0]]
        allowed = ["default" if url in _CRATES_IO else url.removeprefix("sparse+") for url in registries]
        allowed += [*sources.texts("allow-git"), *sources.texts("private")]
        for host, domain in _HOSTS.items():
            allowed += [f"https://{domain}/{name}" for name in sources.table("allow-org").texts(host)]
        policy: dict[str, Any] = {}
        levels = {key: sources.text(key, "warn") for key in ("unknown-registry", "unknown-git")}
        is_enforced = "deny" in levels.values()
        if is_enforced:
            fitting = (url for url in allowed if sources.fits("allow-git", SourcePolicy, {"allow": [url]}))
            policy["allow"] = list(dict.fromkeys(fitting)) or ["https://no-source.invalid"]
        for key, level in levels.items():
            if is_enforced and level != "deny":
                sources.leave(
                    key, "relkit has one list for registries and git, so these fail too; see [audit.sources]"
                )
            elif key in sources and level == "warn":
                sources.leave(
                    key,
                    "relkit does not warn of other sources; to refuse them, set allow under [audit.sources]",
                )
        specifier = sources.text("required-git-spec", "any")
        if specifier == "rev":
            policy["git"] = "commit"
        elif specifier != "any":
            sources.leave(
                "required-git-spec", 'relkit asks for a commit in Cargo.lock; git = "commit" asks for a rev'
            )
        return policy

    def _rule(self, entry: ToolSettings) -> dict[str, Any] | None:
        """Return the package and the reason of an entry that names a crate, in any of cargo-deny's forms."""
        written = entry.text("crate") or entry.text("name")
        name, requirement, *_ = [*re.split("[:@]", written.replace("@", "@="), maxsplit=1), ""]
        version = _version_pattern(requirement or entry.text("version"))
        if version is None or not re.fullmatch(r"[\w-]+", name):
            entry.leave_all(
                f"relkit takes a version or a pattern such as 1.*, but no range; add {name} under [audit]"
            )
            return None
        return {"package": f"pkg:cargo/{name}{version}", "reason": self._reason(entry, written)}

    def _reason(self, entry: ToolSettings, name: str) -> str:
        """Return an entry's reason, which most files give in a comment beside it or above it."""
        if reason := entry.text("reason").strip():
            return reason
        lines = (index for index, line in enumerate(self._lines) if f'"{name}"' in line.partition("#")[0])
        index = next(lines, 0)
        comments = [self._lines[index].partition("#")[2]]
        if not comments[0]:
            while index > 0 and self._lines[index - 1].lstrip().startswith("#"):
                index -= 1
                comments.insert(0, self._lines[index].strip().lstrip("#"))
        return " ".join(" ".join(comments).split()) or f"as in {self.settings.file}"


def _version_pattern(requirement: str) -> str | None:
    """Return @ and a pattern for a requirement, nothing for any version, or None for a range."""
    match = re.fullmatch(r"\s*([=^~]?)\s*([0-9]+(\.[0-9]+){0,2})([-+][\w.+-]+)?(\.\*)?\s*", requirement)
    if requirement.strip() in ("", "*"):
        return ""
    if match is None:
        return None
    operator, numbers = match[1], match[2].split(".")
    if operator == "=" and len(numbers) == 3:
        return f"@{match[2]}{match[4] or ''}"
    fixed = len(numbers)
    if operator == "~":
        fixed = min(fixed, 2)
    elif operator != "=" and not match[5]:
        # As with a caret, versions are alike up to the first number that is not 0.
        fixed = next((index + 1 for index, number in enumerate(numbers) if number != "0"), fixed)
    if fixed == 3:
        return f"@{match[2]}"
    return f"@{'.'.join(numbers[:fixed])}.*"
