"""The [audit] table as the gate applies it. `config/audit.py` describes and validates each key.

These are plain values, so that an audit with no relkit.toml does not wait for pydantic to be imported.
"""

from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from relkit.config.audit import Exclusion, Ignore, LicenseException, LicenseOverride, PackageRule

DEFAULT_REGISTRY = "default"
UNSTATED_REGISTRY = "unstated"

FailOrWarn = Literal["fail", "warn"]


class LicenseRules(NamedTuple):
    """[audit.licenses]"""

    allow: tuple[str, ...] | None = None
    exceptions: tuple["LicenseException", ...] = ()
    overrides: tuple["LicenseOverride", ...] = ()
    unknown: FailOrWarn = "fail"
    development: bool = True


class SourceRules(NamedTuple):
    """[audit.sources]"""

    allow: tuple[str, ...] | None = None
    mirrors: tuple[str, ...] = ()
    git: Literal["any", "locked", "commit"] = "locked"


class AuditRules(NamedTuple):
    """[audit]"""

    severity: str | None = None
    only_fixed: bool = False
    development: Literal["fail", "warn", "skip"] = "fail"
    fail_notices: tuple[str, ...] = ()
    fail_direct_notices: tuple[str, ...] = ()
    yanked: FailOrWarn | None = None
    duplicates: FailOrWarn | None = None
    wildcards: FailOrWarn | None = None
    ignore: tuple["Ignore", ...] = ()
    exclude: tuple["Exclusion", ...] = ()
    ban: tuple["PackageRule", ...] = ()
    private: tuple["PackageRule", ...] = ()
    licenses: LicenseRules = LicenseRules()
    sources: SourceRules = SourceRules()
