"""Which trusted bundle vouches for each file, by itself or through a checksum file."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from relkit.model.report import Status
from relkit.provenance.bundle import Bundle
from relkit.verify.judge import Judge, Verdict
from relkit.verify.listing import Artifact, Listing

_ALGORITHMS = ("sha256", "sha512")
_MOST_CAUSES = 3


@dataclass(frozen=True)
class Finding:
    artifact: Artifact
    status: Status
    detail: str
    verdict: Verdict | None = None
    """Set where the finding is about a bundle, and so the same for each of its files."""
    warning: str | None = None


class Coverage:
    def __init__(self, listing: Listing, judge: Judge) -> None:
        self._listing, self._judge = listing, cache(judge)
        self._by_digest: dict[str, dict[str, dict[Bundle, set[str]]]] = defaultdict(lambda: defaultdict(dict))
        self._by_name: dict[str, dict[Bundle, str]] = defaultdict(dict)

    def add(self, bundles: Iterable[Bundle]) -> None:
        for bundle in bundles:
            for subject in bundle.subjects:
                for algorithm in _ALGORITHMS:
                    if digest := subject.digest.get(algorithm, "").lower():
                        self._by_digest[algorithm][digest].setdefault(bundle, set()).add(subject.file_name)
                        self._by_name[subject.file_name].setdefault(bundle, f"{algorithm}:{digest}")

    def mentions(self, artifact: Artifact) -> bool:
        return artifact.name in self._by_name or bool(self._naming(artifact))

    def accepts(self, artifact: Artifact) -> bool:
        return any(each.status is Status.PASS for each in self._own_findings(artifact))

    def findings(self, artifacts: Sequence[Artifact], nothing: str) -> list[Finding]:
        """One for each artifact. `nothing` is said of one that no bundle mentions."""
        options = {artifact: self._options(artifact) for artifact in artifacts}
        commits = Counter(
            commit
            for found in options.values()
            for commit in dict.fromkeys(_commit(each) for each in found if each.status is Status.PASS)
        )
        # Files may be attested in several runs, but a release is built from one commit.
        main = commits.most_common(1)[0][0] if commits and self._listing.is_whole else None
        return [
            _best(found, main) if found else Finding(artifact, Status.FAIL, nothing)
            for artifact, found in options.items()
        ]

    def _options(self, artifact: Artifact) -> list[Finding]:
        inherited = [
            replace(finding, artifact=artifact, detail=f"{finding.detail}, through {sums.file.name}")
            if finding.status is Status.PASS
            else replace(finding, artifact=artifact)
            for sums in self._listing.sums
            if sums.covers(artifact)
            for finding in self._own_findings(sums.file)
            if finding.verdict and finding.verdict.bundle not in self._by_name.get(artifact.name, ())
        ]
        return self._own_findings(artifact) + inherited

    def _own_findings(self, artifact: Artifact) -> list[Finding]:
        naming = self._naming(artifact)
        under_its_name = self._by_name.get(artifact.name, {})
        matching = [self._finding(artifact, bundle, names) for bundle, names in naming.items()]
        return matching + [
            Finding(
                artifact,
                Status.FAIL,
                f"was changed: {bundle.source} has {digest} under this name, "
                f"but it is {artifact.digest(digest.partition(':')[0])}",
            )
            for bundle, digest in under_its_name.items()
            if bundle not in naming
        ]

    def _naming(self, artifact: Artifact) -> dict[Bundle, set[str]]:
        """The bundles that hold the artifact's digest, with the names that they give it."""
        return {
            bundle: names
            for algorithm, index in self._by_digest.items()
            for bundle, names in index.get(artifact.digest(algorithm) or "", {}).items()
        }

    def _finding(self, artifact: Artifact, bundle: Bundle, names: set[str]) -> Finding:
        verdict = self._judge(bundle)
        finding = Finding(artifact, verdict.status, verdict.detail, verdict)
        if (
            verdict.status is Status.FAIL
            or artifact.path is None
            or not bundle.statement
            or artifact.name in names
        ):
            return finding
        attested_as = ", ".join(sorted(filter(None, names))) or "a file with no name"
        other = f"{bundle.source} attests these bytes as {attested_as}"
        if self._listing.is_release or bundle in self._by_name.get(artifact.name, ()):
            return Finding(artifact, Status.FAIL, f"was renamed or swapped: {other}")
        return replace(finding, warning=other)


def _commit(finding: Finding) -> str:
    return finding.verdict.certificate.commit if finding.verdict and finding.verdict.certificate else ""


def _best(findings: Sequence[Finding], commit: str | None) -> Finding:
    passed = [each for each in findings if each.status is Status.PASS]
    if fitting := [each for each in passed if commit in (None, _commit(each))]:
        return min(fitting, key=lambda each: each.warning is not None)
    if passed:
        detail = f"was built from commit {_commit(passed[0])}, but other files of the release from {commit}"
        return Finding(passed[0].artifact, Status.FAIL, detail)
    if unchecked := [each for each in findings if each.status is Status.UNCHECKED]:
        return unchecked[0]
    distinct = list({each.detail: each for each in findings}.values())
    if len(distinct) == 1:
        return distinct[0]
    causes = [
        f"{each.verdict.bundle.source}: {each.detail}" if each.verdict else each.detail for each in distinct
    ]
    more = f" | and {len(causes) - _MOST_CAUSES} more" if len(causes) > _MOST_CAUSES else ""
    return Finding(distinct[0].artifact, Status.FAIL, " | ".join(causes[:_MOST_CAUSES]) + more)
