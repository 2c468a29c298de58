"""Which trusted bundle vouches for each file, by itself or through a checksum file."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from relkit.model.report import Status
from relkit.provenance.bundle import Bundle
from relkit.verify.judge import Judge, Verdict
from relkit.verify.listing import Artifact, Listing

MOST_CAUSES = 3
_ALGORITHMS = ("sha256", "sha512")


@dataclass(frozen=True)
class Finding:
    artifact: Artifact
    status: Status
    detail: str
    verdict: Verdict | None = None
    """Set where the finding is about a bundle, and so the same for each of its files."""
    binds_the_name: bool = False
    warning: str | None = None

    @property
    def commit(self) -> str:
        return self.verdict.certificate.commit if self.verdict and self.verdict.certificate else ""


class Coverage:
    """An index of bundles. Each is judged at most once, and only if it holds a digest that is asked about."""

    def __init__(self, listing: Listing, judge: Judge) -> None:
        self._listing, self._judge = listing, cache(judge)
        self._algorithms: set[str] = set()
        self._names_by_digest: dict[str, dict[Bundle, set[str]]] = defaultdict(dict)
        self._digests_by_name: dict[str, dict[Bundle, str]] = defaultdict(dict)

    def add(self, bundles: Iterable[Bundle]) -> None:
        for bundle in bundles:
            for subject in bundle.subjects:
                for algorithm in (each for each in _ALGORITHMS if subject.digest.get(each)):
                    digest = f"{algorithm}:{subject.digest[algorithm].lower()}"
                    self._algorithms.add(algorithm)
                    self._names_by_digest[digest].setdefault(bundle, set()).add(subject.file_name)
                    self._digests_by_name[subject.file_name].setdefault(bundle, digest)

    def mentions(self, artifact: Artifact) -> bool:
        return artifact.name in self._digests_by_name or bool(self._holding(artifact))

    def accepts(self, artifact: Artifact) -> bool:
        return any(each.status is Status.PASS for each in self._options(artifact))

    def findings(self, artifacts: Sequence[Artifact], nothing: str) -> list[Finding]:
        """One for each artifact. `nothing` is said of one that no bundle mentions."""
        options = [self._options(each) or [Finding(each, Status.FAIL, nothing)] for each in artifacts]
        commits = Counter(
            commit
            for found in options
            for commit in dict.fromkeys(each.commit for each in found if each.status is Status.PASS)
        )
        # A file may be attested in several runs, but a release is built from one commit.
        commit = commits.most_common(1)[0][0] if commits and self._listing.is_whole else None
        return [_best(found, commit) for found in options]

    def _options(self, artifact: Artifact) -> list[Finding]:
        return [*self._direct(artifact), *self._through_sums(artifact)]

    def _direct(self, artifact: Artifact) -> Iterator[Finding]:
        holding = self._holding(artifact)
        for bundle, names in holding.items():
            yield self._finding(artifact, bundle, names)
        for bundle, digest in self._digests_by_name.get(artifact.name, {}).items():
            if bundle not in holding:
                found = artifact.digest(digest.partition(":")[0])
                detail = f"was changed: {bundle.source} has {digest} under this name, but it is {found}"
                yield Finding(artifact, Status.FAIL, detail)

    def _through_sums(self, artifact: Artifact) -> Iterator[Finding]:
        """A bundle that names the file itself has the last word on it."""
        naming = self._digests_by_name.get(artifact.name, {})
        for sums in (each for each in self._listing.sums if each.covers(artifact)):
            for each in self._direct(sums.file):
                if each.verdict and each.verdict.bundle not in naming:
                    way = f", through {sums.file.name}" if each.status is Status.PASS else ""
                    yield replace(each, artifact=artifact, detail=each.detail + way, binds_the_name=True)

    def _holding(self, artifact: Artifact) -> dict[Bundle, set[str]]:
        """The bundles that hold the artifact's digest, with the names that they give it."""
        digests = (f"{algorithm}:{artifact.digest(algorithm)}" for algorithm in sorted(self._algorithms))
        return {
            bundle: names for each in digests for bundle, names in self._names_by_digest.get(each, {}).items()
        }

    def _finding(self, artifact: Artifact, bundle: Bundle, names: set[str]) -> Finding:
        verdict = self._judge(bundle)
        finding = Finding(artifact, verdict.status, verdict.detail, verdict, artifact.name in names)
        if (
            verdict.status is Status.FAIL
            or finding.binds_the_name
            or not (artifact.path and bundle.statement)
        ):
            return finding
        attested_as = ", ".join(sorted(filter(None, names))[:MOST_CAUSES]) or "a file with no name"
        other = f"{bundle.source} attests these bytes as {attested_as}"
        if self._listing.is_release or artifact.name in self._digests_by_name:
            return Finding(artifact, Status.FAIL, f"was renamed or swapped: {other}")
        return replace(finding, warning=other)


def _best(findings: Sequence[Finding], commit: str | None) -> Finding:
    artifact = findings[0].artifact
    passed = [each for each in findings if each.status is Status.PASS]
    if fitting := [each for each in passed if commit in (None, each.commit)]:
        return max(fitting, key=lambda each: each.binds_the_name)
    if passed:
        detail = f"was built from commit {passed[0].commit}, but other files of the release from {commit}"
        return Finding(artifact, Status.FAIL, detail)
    if unchecked := [each for each in findings if each.status is Status.UNCHECKED]:
        return unchecked[0]
    distinct = list({each.detail: each for each in findings}.values())
    if len(distinct) == 1:
        return distinct[0]
    causes = [
        f"{each.detail} ({each.verdict.bundle.source})" if each.verdict else each.detail for each in distinct
    ]
    more = [f"and {len(causes) - MOST_CAUSES} more"] if len(causes) > MOST_CAUSES else []
    return Finding(artifact, Status.FAIL, " | ".join(causes[:MOST_CAUSES] + more))
