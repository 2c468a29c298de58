"""[audit]"""

from collections.abc import Iterable
from datetime import date
from fnmatch import fnmatchcase
from pathlib import PurePath, PurePosixPath
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from relkit.config.audit_rules import (
    DEFAULT_REGISTRY,
    UNSTATED_REGISTRY,
    AuditRules,
    LicenseRules,
    SourceRules,
)
from relkit.config.section import Reason, Section
from relkit.model import spdx


def _spdx_expression(text: str) -> str:
    expression = spdx.canonical(text)
    if expression is None:
        raise ValueError(f"{text!r} is not in SPDX's spelling, such as Apache-2.0 or LicenseRef-Own")
    return expression


def _one_license(expression: str) -> str:
    if {"AND", "OR"} & set(expression.split()):
        raise ValueError("list each licence by itself, with no AND or OR")
    return expression.strip("()")


def _source_prefix(text: str) -> str:
    if text != DEFAULT_REGISTRY and "://" not in text:
        raise ValueError(f'should be "{DEFAULT_REGISTRY}" or an address, such as https://github.com/acme')
    return text


def _mirror_prefix(text: str) -> str:
    if text != UNSTATED_REGISTRY and "://" not in text:
        raise ValueError(f'should be "{UNSTATED_REGISTRY}" or an address, such as https://npm.corp.example')
    return text


Expression = Annotated[str, StringConstraints(max_length=1000), AfterValidator(_spdx_expression)]
OneLicense = Annotated[Expression, AfterValidator(_one_license)]
Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_PACKAGE = "NAME, NAME@VERSION or pkg:TYPE/NAME[@VERSION]; * stands for any text."


class PackageRule(Section):
    package: Word = Field(description=_PACKAGE)
    reason: Reason = Field(description="Why; the report shows it.")


class Ignore(Section):
    id: Word | None = Field(default=None, description="An advisory's id, or any of its aliases.")
    package: Word | None = Field(default=None, description=_PACKAGE)
    check: Literal["advisory", "license", "source", "ban", "yanked", "duplicate", "wildcard", "input"] = (
        Field(default="advisory", description="The check whose result is waived.")
    )
    reason: Reason = Field(description="Why this is acceptable.")
    until: date | None = Field(default=None, description="The last day, in UTC, on which it holds.")

    @model_validator(mode="after")
    def _names_its_subject(self) -> "Ignore":
        if self.check == "advisory" and not self.id:
            raise ValueError("needs the advisory's id; for another kind of result, set check and package")
        if self.check != "advisory" and (self.id or not self.package):
            raise ValueError(f'with check = "{self.check}", set package and no id')
        return self


class Exclusion(Section):
    path: Word = Field(description="A file or folder, relative to relkit.toml; * stands for any text.")
    reason: Reason = Field(description="Why it is not audited.")


def exclusion_of(file: PurePath, rules: Iterable[Exclusion]) -> Exclusion | None:
    """Return the rule that excludes a file, or a folder above it. The path is from relkit.toml's folder."""
    places = [place.as_posix() for place in (file, *file.parents[:-1])]
    for rule in rules:
        pattern = str(PurePosixPath(rule.path))
        # As in .gitignore, **/ may stand for no folder at all.
        shortest = pattern.replace("**/", "")
        if any(fnmatchcase(place, pattern) or fnmatchcase(place, shortest) for place in places):
            return rule
    return None


class LicenseException(PackageRule):
    allow: tuple[OneLicense, ...] = Field(description="Further licences, for this package alone.")


class LicenseOverride(PackageRule):
    license: Expression = Field(description="The package's licence, in place of what it declares.")


class LicensePolicy(Section):
    allow: tuple[OneLicense, ...] | None = Field(
        default=None, description="SPDX licences. Without this list, licences are not checked."
    )
    exceptions: tuple[LicenseException, ...] = Field(default=(), description="More for single packages.")
    overrides: tuple[LicenseOverride, ...] = Field(default=(), description="Corrected licences.")
    unknown: Literal["fail", "warn"] = Field(default="fail", description="A missing or unclear licence.")
    development: bool = Field(default=True, description="Check development dependencies too.")


class SourcePolicy(Section):
    allow: tuple[Annotated[Word, AfterValidator(_source_prefix)], ...] | None = Field(
        default=None, description='Address prefixes, and "default" for the public registries. Default: any.'
    )
    mirrors: tuple[Annotated[Word, AfterValidator(_mirror_prefix)], ...] = Field(
        default=(),
        description="Registries that serve the public packages, so that their names may go to services.",
    )
    git: Literal["any", "locked", "commit"] = Field(
        default="locked",
        description="locked: the lockfile holds a commit. commit: the manifest names it too.",
    )


class AuditPolicy(Section):
    severity: Literal["low", "medium", "high", "critical"] | None = Field(
        default=None, description="Advisories below this only warn. Unknown severity and malware still fail."
    )
    only_fixed: bool = Field(default=False, description="Advisories with no fixed version only warn.")
    development: Literal["fail", "warn", "skip"] = Field(
        default="fail", description="What becomes of findings in development dependencies."
    )
    fail_notices: tuple[Literal["unmaintained", "unsound", "notice"], ...] = Field(
        default=(), description="The kinds of RustSec notice that fail; the others warn."
    )
    fail_direct_notices: tuple[Literal["unmaintained", "unsound", "notice"], ...] = Field(
        default=(), description="The kinds of RustSec notice that fail only in a direct dependency."
    )
    yanked: Literal["fail", "warn"] | None = Field(
        default=None, description="Ask the registries for yanked versions. Default: do not ask."
    )
    duplicates: Literal["fail", "warn"] | None = Field(
        default=None, description="Several versions of one crate or npm package. Default: allowed."
    )
    wildcards: Literal["fail", "warn"] | None = Field(
        default=None, description="A requirement that any version meets, such as *. Default: allowed."
    )
    ignore: tuple[Ignore, ...] = Field(default=(), description="Results that are waived.")
    exclude: tuple[Exclusion, ...] = Field(default=(), description="Files that are not read.")
    ban: tuple[PackageRule, ...] = Field(default=(), description="Packages that must not be used.")
    private: tuple[PackageRule, ...] = Field(default=(), description="Names that are never sent out.")
    licenses: LicensePolicy = Field(default_factory=LicensePolicy)
    sources: SourcePolicy = Field(default_factory=SourcePolicy)

    def rules(self) -> AuditRules:
        """Return the table as the gate applies it."""
        keys = dict(self)
        keys["licenses"] = LicenseRules(**dict(self.licenses))
        keys["sources"] = SourceRules(**dict(self.sources))
        return AuditRules(**keys)
