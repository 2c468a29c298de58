"""Who signed, as a Fulcio certificate says, and whose certificate is accepted. The rules are gh's."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from cryptography import x509
from cryptography.hazmat import asn1

from relkit.model.repository import GITHUB_ISSUER, Repository
from relkit.model.version import VERSION_PATTERN
from relkit.provenance.statement import Statement
from relkit.system.errors import CheckError
from relkit.system.urls import GITHUB

_FULCIO_OID = "1.3.6.1.4.1.57264.1."
# Certificates from before 2023 have only these, as bare bytes.
_OLD_EXTENSIONS = {"issuer": "1", "commit": "3", "repository": "5", "ref": "6"}
_EXTENSIONS = {
    "issuer": "8",
    "runner": "11",
    "repository": "12",
    "commit": "13",
    "ref": "14",
    "config": "18",
    "run": "21",
}
_HOSTED_RUNNER = "github-hosted"
_GITHUB_AUTHORITY = "GitHub, Inc."

# The builders that slsa-verifier trusts unless told otherwise, and like it only at a release's tag.
_SLSA_WORKFLOW = (
    r"https://github\.com/slsa-framework/slsa-github-generator/\.github/workflows/"
    r"(%s)_slsa3\.yml@refs/tags/v[0-9]+\.[0-9]+\.[0-9]+"
)
_SLSA_BUILDER = _SLSA_WORKFLOW % "generator_generic|generator_container|builder_go|builder_container-based"
_SLSA_DELEGATOR = _SLSA_WORKFLOW % "delegator_generic|delegator_lowperms-generic"
_SLSA_DELEGATED_BUILDER = _SLSA_WORKFLOW % "builder_[a-z-]+"


@dataclass(frozen=True)
class Certificate:
    """What a Fulcio certificate says of the run that it was issued to. A claim that it lacks is empty."""

    x509: x509.Certificate
    signer: str
    """For GitHub, the workflow that holds the signing job, which may be a reusable one."""
    issued: datetime
    issuer: str
    runner: str
    repository: str
    commit: str
    ref: str
    config: str
    """The address of the workflow that the run started from."""
    run: str

    @classmethod
    def parse(cls, der: bytes) -> "Certificate":
        """Read a certificate's claims, without verifying it. Raises CheckError if it is malformed."""
        try:
            certificate = x509.load_der_x509_certificate(der)
            claims = _fulcio_claims(certificate)
            return cls(certificate, _signer(certificate), certificate.not_valid_before_utc, **claims)
        # cryptography's errors for a malformed certificate have no common base.
        except Exception as error:
            raise CheckError(f"its certificate is malformed: {error}") from error

    @property
    def workflow(self) -> str:
        """The path in its repository of the workflow that the run started from."""
        return _without_ref(self.config).removeprefix(f"{self.repository}/")

    @property
    def has_ecdsa_key(self) -> bool:
        """Whether the key that it certifies is ECDSA, as nearly every signer's is."""
        return self.x509.public_key_algorithm_oid == x509.PublicKeyAlgorithmOID.EC_PUBLIC_KEY

    @property
    def is_from_github(self) -> bool:
        """Whether it names GitHub's own Sigstore as its authority."""
        names = self.x509.issuer.get_attributes_for_oid(x509.NameOID.ORGANIZATION_NAME)
        return [name.value for name in names] == [_GITHUB_AUTHORITY]


@dataclass(frozen=True)
class IdentityPolicy:
    """Whose certificate is accepted. At least one of `repository` and `identity` is set."""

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

    def moved_to(self, repository: Repository) -> "IdentityPolicy":
        """Return the policy for the same workflow in another repository."""
        workflow = self.signer_workflow
        if workflow and self.repository and workflow.startswith(f"{self.repository.url}/"):
            workflow = repository.url + workflow.removeprefix(self.repository.url)
        return replace(self, repository=repository, signer_workflow=workflow)

    def require_trusted(self, found: Certificate, statement: Statement | None) -> None:
        """Raise CheckError, with each rule that it breaks, for a certificate that is not accepted."""
        violations = "; ".join(self._violations(found, statement))
        if not violations:
            return
        if "--signer-workflow" not in violations:
            violations += "; if what was expected is right, do not use the file"
        raise CheckError(violations)

    def _violations(self, found: Certificate, statement: Statement | None) -> Iterator[str]:
        """Yield each rule that the certificate breaks, with what was expected and what was found."""
        # GitHub signs its own release attestations with a certificate that names no OIDC issuer.
        needs_no_issuer = self.identity and self.issuer_is_default and not found.issuer
        if found.issuer != self.issuer and not needs_no_issuer:
            yield _mismatch("issuer", self.issuer, found.issuer)
        if self.repository and not self._is_own_repository(found):
            yield _mismatch("repository", self.repository.url, found.repository)
        if self.identity and found.signer != self.identity:
            yield _mismatch("identity", self.identity, found.signer)
        if self.ref and not _ref_matches(found.ref, self.ref):
            yield _mismatch("ref", self.ref, found.ref)
        if self.commit and found.commit != self.commit.lower():
            yield _mismatch("commit", self.commit, found.commit)
        if self.deny_self_hosted and found.runner != _HOSTED_RUNNER:
            yield _mismatch("runner", _HOSTED_RUNNER, found.runner)
        yield from self._signer_violations(found, statement)

    def _signer_violations(self, found: Certificate, statement: Statement | None) -> Iterator[str]:
        """Require the named workflow or, where nobody is named, the repository's own or a SLSA builder."""
        workflow_file = _without_ref(found.signer)
        hint = ""
        if self._is_own_repository(found) and workflow_file != _without_ref(found.config):
            path = workflow_file.split("/", 3)[-1]
            hint = f"; if you trust that reusable workflow, pass --signer-workflow {path}"

        if self.signer_workflow:
            if _fold_case(self.signer_workflow) not in (_fold_case(found.signer), _fold_case(workflow_file)):
                yield _mismatch("signer", self.signer_workflow, found.signer) + hint
            return
        if self.identity or not self._is_own_repository(found):
            return  # `_violations` has compared these.
        if statement and _is_slsa_builder(found.signer, statement):
            return
        if not workflow_file.lower().startswith(f"{found.repository.lower()}/"):
            yield f"expected a signer in {found.repository}, found {found.signer}{hint}"

    def _is_own_repository(self, found: Certificate) -> bool:
        return self.repository is not None and found.repository.lower() == self.repository.url.lower()


def contradictions(statement: Statement, certificate: Certificate) -> list[str]:
    """List where SLSA provenance, which the run wrote itself, names another source than its certificate."""
    workflow = ("buildDefinition", "externalParameters", "workflow")
    claims = [
        ("repository", statement.says(*workflow, "repository")),
        ("ref", statement.says(*workflow, "ref")),
        *_source_claims(statement, "buildDefinition", "resolvedDependencies", 0),
        *_source_claims(statement, "invocation", "configSource"),
    ]
    certified = {"repository": certificate.repository, "ref": certificate.ref, "commit": certificate.commit}
    found = []
    for what, claimed in claims:
        if claimed and certified[what] and _fold_case(str(claimed)) != _fold_case(certified[what]):
            found.append(f"its predicate names {what} {claimed}, but its certificate {certified[what]}")
    return list(dict.fromkeys(found))


def _is_slsa_builder(signer: str, statement: Statement) -> bool:
    """Tell whether an official SLSA builder signed. A delegator signs for anyone's builder, and names it."""
    if re.fullmatch(_SLSA_DELEGATOR, signer):
        builder = statement.says("runDetails", "builder", "id") or statement.says("builder", "id")
        return re.fullmatch(_SLSA_DELEGATED_BUILDER, str(builder)) is not None
    return re.fullmatch(_SLSA_BUILDER, signer) is not None


def _source_claims(statement: Statement, *path: str | int) -> Iterator[tuple[str, object]]:
    """Yield the repository, ref and commit of the resource at this path in the predicate."""
    uri = str(statement.says(*path, "uri") or "")
    commit = statement.says(*path, "digest", "gitCommit")
    if not uri.startswith("git+"):
        yield "commit", commit
        return
    repository, _, ref = uri.removeprefix("git+").partition("@")
    yield "repository", repository.removesuffix(".git")
    if ref.startswith("refs/"):
        yield "ref", ref
    yield "commit", commit or statement.says(*path, "digest", "sha1")


def _fulcio_claims(certificate: x509.Certificate) -> dict[str, str]:
    values = {}
    for extension in certificate.extensions:
        if isinstance(extension.value, x509.UnrecognizedExtension):
            values[extension.oid.dotted_string.removeprefix(_FULCIO_OID)] = extension.value.value
    claims = dict.fromkeys(_EXTENSIONS, "")
    for name, number in _EXTENSIONS.items():
        if number in values:
            claims[name] = asn1.decode_der(str, values[number])
    if claims["issuer"]:
        return claims

    old = {name: values.get(number, b"").decode() for name, number in _OLD_EXTENSIONS.items()}
    if old["issuer"] == GITHUB_ISSUER and old["repository"] and not claims["repository"]:
        return claims | old | {"repository": f"{GITHUB}/{old['repository']}"}
    return claims | {"issuer": old["issuer"]}


def _signer(certificate: x509.Certificate) -> str:
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    addresses = names.get_values_for_type(x509.UniformResourceIdentifier)
    (signer,) = addresses + names.get_values_for_type(x509.RFC822Name)
    return signer


def _mismatch(what: str, expected: str, found: str) -> str:
    return f"expected {what} {expected}, found {found or 'none'}"


def _without_ref(workflow: str) -> str:
    """Cut the `@ref` off a workflow's address. The file's name may hold an @ too."""
    return re.sub(r"@(refs/.*|[0-9a-f]{40}|[0-9a-f]{64})\Z", "", workflow)


def _ref_matches(ref: str, pattern: str) -> bool:
    literal_parts = map(re.escape, pattern.split("{version}"))
    return re.fullmatch(VERSION_PATTERN.join(literal_parts), ref) is not None


def _fold_case(text: str) -> str:
    """Lower an address's server, owner and repository. A path in it, and a ref, keep their case."""
    return re.sub(r"^https?://[^/]+(/[^/]+){2}", lambda match: match[0].lower(), text)
