"""Which trusted attestation vouches for each file, by itself or through a checksum file."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from urllib.parse import unquote

from relkit.model.report import Status
from relkit.verify.checks import NEXT_STEP_IF_CHANGED
from relkit.verify.checks.signers import SignerCheck, SignerVerdict
from relkit.verify.evidence.attestation import Attestation, Claim
from relkit.verify.listing import Artifact, FileListing, LoneFiles, PackageFiles

MOST_CAUSES = 3
# Weaker digests attest nothing.
ALGORITHMS = ("sha256", "sha512")


@dataclass(frozen=True)
class FileVerdict:
    """What the attestations show of one file."""

    file: Artifact
    status: Status
    detail: str
    signer: SignerVerdict | None = None
    """Set where the verdict is about an attestation, and so the same for each of its files."""
    binds_the_name: bool = False
    warning: str | None = None

    @property
    def commit(self) -> str:
        """The commit that the file was built from, or "" if no certificate says."""
        if self.signer is None:
            return ""
        return self.signer.commit


class AttestationIndex:
    """Attestations by the names and digests of their subjects. Each is judged once, and only when needed."""

    def __init__(self, listing: FileListing, signer_check: SignerCheck) -> None:
        self.attestations: list[Attestation] = []
        self.judge = cache(signer_check.judge)
        self._listing = listing
        self._algorithms: set[str] = set()
        self._names_by_digest: dict[str, dict[Attestation, set[str]]] = defaultdict(dict)
        self._digests_by_name: dict[str, dict[Attestation, str]] = defaultdict(dict)

    def add(self, attestation: Attestation) -> None:
        """Index an attestation's subjects."""
        self.attestations.append(attestation)
        for subject in attestation.subjects:
            for algorithm in filter(subject.digest.get, ALGORITHMS):
                digest = f"{algorithm}:{subject.digest[algorithm].lower()}"
                self._algorithms.add(algorithm)
                self._names_by_digest[digest].setdefault(attestation, set()).add(subject.file_name)
                self._digests_by_name[subject.file_name].setdefault(attestation, digest)

    def mentions(self, file: Artifact) -> bool:
        """Tell whether any attestation, trusted or not, has the file's name or digest."""
        return file.name in self._digests_by_name or bool(self.holding_digest_of(file))

    def vouches_for(self, file: Artifact) -> bool:
        """Tell whether a trusted attestation covers the file."""
        return any(verdict.status is Status.PASS for verdict in self._candidates(file))

    def holding_digest_of(self, file: Artifact) -> dict[Attestation, set[str]]:
        """Return the attestations that hold the file's digest, with the names that they give it."""
        holding: dict[Attestation, set[str]] = {}
        for algorithm in sorted(self._algorithms):
            holding |= self._names_by_digest.get(f"{algorithm}:{file.digest(algorithm)}", {})
        return holding

    def verdicts(self, files: Sequence[Artifact]) -> dict[Artifact, FileVerdict]:
        """Return the best verdict for each file that an attestation bears on."""
        candidates = {file: found for file in files if (found := self._candidates(file))}
        commit = None
        if self._listing.selection is None:
            # A file may be attested in several runs, but a release is built from one commit.
            commit = _commit_of_most(list(candidates.values()))
        return {file: _best(found, commit) for file, found in candidates.items()}

    def _candidates(self, file: Artifact) -> list[FileVerdict]:
        return [*self._direct(file), *self._through_sums(file)]

    def _direct(self, file: Artifact) -> Iterator[FileVerdict]:
        holding = self.holding_digest_of(file)
        for attestation, attested_names in holding.items():
            yield self._judge_match(file, attestation, attested_names)
        for attestation, digest in self._digests_by_name.get(file.name, {}).items():
            if attestation not in holding:
                found = file.digest(digest.partition(":")[0])
                detail = f"was changed: {attestation.source} has {digest} under this name, but it is {found}"
                yield FileVerdict(file, Status.FAIL, f"{detail}; {NEXT_STEP_IF_CHANGED}")

    def _through_sums(self, file: Artifact) -> Iterator[FileVerdict]:
        naming_the_file = self._digests_by_name.get(file.name, {})
        for sums in self._listing.sums:
            if not sums.matches(file):
                continue
            for verdict in self._direct(sums.file):
                # An attestation that names the file itself has the last word on it.
                if verdict.signer is None or verdict.signer.attestation in naming_the_file:
                    continue
                detail = verdict.detail
                if verdict.status is Status.PASS:
                    detail += f", through {sums.file.name}"
                binds_the_name = sums.holds_names or verdict.binds_the_name
                yield replace(verdict, file=file, detail=detail, binds_the_name=binds_the_name)

    def _judge_match(self, file: Artifact, attestation: Attestation, attested_names: set[str]) -> FileVerdict:
        """Judge an attestation that holds the file's digest: first its signer, then the name it gives."""
        signer = self.judge(attestation)
        verdict = FileVerdict(file, signer.status, signer.detail, signer)
        if signer.status is Status.FAIL:
            return verdict
        if isinstance(self._listing, PackageFiles):
            return _judge_package(verdict, attestation, self._listing)
        if attestation.comparable_name(file.name) in map(attestation.comparable_name, attested_names):
            return replace(verdict, binds_the_name=True)

        other_names = sorted(attested_names - {""})
        is_nameless_signature = attestation.statement is None and not other_names
        if file.path is None or is_nameless_signature:
            return verdict  # There are no names to compare.
        attested_as = ", ".join(other_names[:MOST_CAUSES]) or "a file with no name"
        mismatch = f"{attestation.source} attests these bytes as {attested_as}"
        if isinstance(self._listing, LoneFiles) and file.name not in self._digests_by_name:
            return replace(verdict, warning=mismatch)
        return FileVerdict(file, Status.FAIL, f"was renamed or swapped: {mismatch}; {NEXT_STEP_IF_CHANGED}")


def _judge_package(verdict: FileVerdict, attestation: Attestation, package: PackageFiles) -> FileVerdict:
    """Require that the attestation is of this package and version. One repository may publish many."""
    file = verdict.file
    for subject in attestation.subjects:
        if not any(subject.digest.get(name, "").lower() == file.digest(name) for name in ALGORITHMS):
            continue
        if package.subject_name:
            is_same = unquote(subject.name) == package.subject_name
        else:
            is_same = attestation.comparable_name(subject.file_name) == attestation.comparable_name(file.name)
        if is_same:
            return replace(verdict, binds_the_name=True)
    attested_as = ", ".join(subject.name for subject in attestation.subjects[:MOST_CAUSES])
    detail = f"is of another package or version: {attestation.source} attests {attested_as}; do not use it"
    return FileVerdict(file, Status.FAIL, detail)


def _commit_of_most(candidates_by_file: Sequence[Sequence[FileVerdict]]) -> str | None:
    """Return the commit that the most files have a passing verdict for."""
    counts: Counter[str] = Counter()
    for candidates in candidates_by_file:
        commits = [verdict.commit for verdict in candidates if verdict.status is Status.PASS]
        counts.update(dict.fromkeys(commits, 1))
    return max(counts, key=counts.__getitem__, default=None)


def _best(candidates: Sequence[FileVerdict], commit: str | None) -> FileVerdict:
    """Choose among a file's verdicts. One pass is enough, if it is for `commit` where one is given."""
    file = candidates[0].file
    passed = [verdict for verdict in candidates if verdict.status is Status.PASS]
    if for_the_commit := [verdict for verdict in passed if commit in (None, verdict.commit)]:
        return max(for_the_commit, key=_strength)
    if passed:
        detail = f"was built from commit {passed[0].commit}, but other files of the release from {commit}"
        return FileVerdict(file, Status.FAIL, f"{detail}; if you expect that, check it by its name")
    for verdict in candidates:
        if verdict.status is Status.UNCHECKED:
            return verdict
    return _joined(candidates)


def _strength(verdict: FileVerdict) -> tuple[bool, bool]:
    shows_the_build = verdict.signer is not None and verdict.signer.attestation.claim is Claim.PROVENANCE
    return verdict.binds_the_name, shows_the_build


def _joined(failures: Sequence[FileVerdict]) -> FileVerdict:
    """Make one failure out of several, with the first few of their causes."""
    distinct = list({failure.detail: failure for failure in failures}.values())
    if len(distinct) == 1:
        return distinct[0]
    causes = []
    for failure in distinct[:MOST_CAUSES]:
        if failure.signer:
            causes.append(f"{failure.detail} ({failure.signer.attestation.source})")
        else:
            causes.append(failure.detail)
    if len(distinct) > MOST_CAUSES:
        causes.append(f"and {len(distinct) - MOST_CAUSES} more")
    return FileVerdict(distinct[0].file, Status.FAIL, " | ".join(causes))
