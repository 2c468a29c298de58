"""Whose certificate is accepted, by gh's rules, and whether a predicate tells the same story."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from relkit.model.repository import Repository
from relkit.model.version import VERSION_PATTERN
from relkit.provenance.certificate import Certificate, without_ref
from relkit.provenance.statement import Statement


@dataclass(frozen=True)
class IdentityPolicy:
    """At least one of `repository` and `identity` is set."""

    issuer: str
    issuer_is_default: bool = False
    repository: Repository | None = None
    signer_workflow: str | None = None
    """The workflow file's web address, with an optional `@ref`."""
    identity: str | None = None
    ref: str | None = None
    """`{version}` in it stands for any version."""
    commit: str | None = None
    deny_self_hosted: bool = False

    def objections(self, found: Certificate) -> list[str]:
        """Each says what was expected and what was found."""
        # GitHub signs its own release attestations with a certificate that names no OIDC issuer.
        issuer_is_moot = bool(self.identity) and self.issuer_is_default and not found.issuer
        repository = self.repository.url if self.repository else ""
        rules = [
            ("issuer", self.issuer, found.issuer, issuer_is_moot or found.issuer == self.issuer),
            ("repository", repository, found.repository, found.repository.lower() == repository.lower()),
            ("identity", self.identity, found.signer, found.signer == self.identity),
            ("ref", self.ref, found.ref, _fits(found.ref, self.ref or "")),
            ("commit", self.commit, found.commit, found.commit == (self.commit or "").lower()),
            (
                "runner",
                self.deny_self_hosted and "github-hosted",
                found.runner,
                found.runner == "github-hosted",
            ),
        ]
        return [
            *(
                f"expected {what} {expected}, found {actual or 'none'}"
                for what, expected, actual, holds in rules
                if expected and not holds
            ),
            *self._signer_objections(found),
        ]

    def _signer_objections(self, found: Certificate) -> Iterator[str]:
        file = without_ref(found.signer)
        is_ours = self.repository is not None and found.repository.lower() == self.repository.url.lower()
        is_reusable = is_ours and file != without_ref(found.config)
        flag = f"; if you trust that reusable workflow, pass --signer-workflow {file.split('/', 3)[-1]}"
        if self.signer_workflow:
            if _folded(self.signer_workflow) not in (_folded(found.signer), _folded(file)):
                hint = flag if is_reusable else ""
                yield f"expected signer {self.signer_workflow}, found {found.signer}{hint}"
        elif is_ours and not self.identity and not file.lower().startswith(f"{found.repository.lower()}/"):
            yield f"expected a signer in {found.repository}, found {found.signer}{flag}"


def contradictions(statement: Statement, certificate: Certificate) -> list[str]:
    """Where SLSA provenance, which the run wrote itself, names another source than the certificate does."""
    workflow = ("buildDefinition", "externalParameters", "workflow")
    claims = [
        ("repository", statement.says(*workflow, "repository")),
        ("ref", statement.says(*workflow, "ref")),
        *_source_claims(statement, "buildDefinition", "resolvedDependencies", 0),
        *_source_claims(statement, "invocation", "configSource"),
    ]
    certified = {"repository": certificate.repository, "ref": certificate.ref, "commit": certificate.commit}
    found = (
        f"its predicate names {what} {claimed}, but its certificate {certified[what]}"
        for what, claimed in claims
        if claimed and certified[what] and _folded(str(claimed)) != _folded(certified[what])
    )
    return list(dict.fromkeys(found))


def _source_claims(statement: Statement, *path: str | int) -> list[tuple[str, object]]:
    uri = str(statement.says(*path, "uri") or "")
    commit = statement.says(*path, "digest", "gitCommit")
    if not uri.startswith("git+"):
        return [("commit", commit)]
    repository, _, ref = uri.removeprefix("git+").partition("@")
    return [
        ("repository", repository.removesuffix(".git")),
        ("ref", ref if ref.startswith("refs/") else None),
        ("commit", commit or statement.says(*path, "digest", "sha1")),
    ]


def _fits(ref: str, pattern: str) -> bool:
    return re.fullmatch(VERSION_PATTERN.join(map(re.escape, pattern.split("{version}"))), ref) is not None


def _folded(text: str) -> str:
    """An address's server, owner and repository ignore case; a path in it, and a ref, do not."""
    return re.sub(r"^https?://[^/]+(/[^/]+){2}", lambda match: match[0].lower(), text)
