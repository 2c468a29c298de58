"""Whether trusted attestations cover every file, and whether every file that they cover is there."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from relkit.model import names
from relkit.model.report import Report, Result, Status
from relkit.model.repository import Repository
from relkit.system.errors import IncompleteError
from relkit.verify.checks.coverage import MOST_CAUSES, AttestationIndex, FileVerdict
from relkit.verify.checks.signers import SignerCheck, SignerVerdict
from relkit.verify.evidence import Evidence, stored_evidence
from relkit.verify.evidence.attestation import Attestation, Claim, Reading, UnsupportedEvidence
from relkit.verify.listing import Artifact, FileListing, PackageFiles, RelkitRelease
from relkit.verify.trust import Trust


@dataclass(frozen=True)
class Attested:
    """The outcome of a check of signatures or provenance."""

    report: Report = Report()  # noqa: RUF009  (immutable)
    accepted: tuple[SignerVerdict, ...] = ()
    """The trusted attestations that some file passed by."""
    checked_names: frozenset[str] = frozenset()
    signed_names: frozenset[str] = frozenset()
    """The files that passed with their names, and not only their bytes."""
    sums_key_ids: tuple[str, ...] = ()
    """The keys that signed relkit's SHA256SUMS."""

    @property
    def key_ids(self) -> tuple[str, ...]:
        """Every key that something passed by."""
        return (*self.sums_key_ids, *(signer.key.id for signer in self.accepted if signer.key))


def claim_shown(attestation: Attestation, trust: Trust) -> Claim:
    """Return what the report says that an attestation shows. With --signature-only, that is no more."""
    if trust.signature_only:
        return Claim.SIGNATURE
    return attestation.claim


class AttestationCheck:
    """One check of a listing's files against the attestations that one kind of trust accepts."""

    def __init__(
        self,
        listing: FileListing,
        evidence: Evidence,
        trust: Trust,
        signers: SignerCheck,
        bundle: Path | None,
    ) -> None:
        self._listing = listing
        self._evidence = evidence
        self._trust = trust
        self._bundle = bundle
        self._index = AttestationIndex(listing, signers)
        self._why_unusable: list[str] = []
        self._unsupported: list[UnsupportedEvidence] = []
        self._last_resorts: list[Attestation] = []
        self._check_name, self._lack = "provenance", "not attested"
        if trust.accepts_signatures:
            self._check_name, self._lack = "signature", "not signed"

    def run(self) -> Attested:
        """Gather the attestations, judge each file by them, and then the release as a whole."""
        files = self._files()
        sums_files = [file for file in self._listing.sums_files if file not in files]

        self._take(self._evidence.offered)
        store = self._store_to_ask(sums_files + files)
        if store:
            try:
                self._ask_store(store, sums_files + files)
            except IncompleteError as error:
                return self._only(Status.UNCHECKED, store.path, str(error))
        self._take_last_resorts(sums_files + files)
        lack = self._explain_lack(store)
        if isinstance(self._listing, RelkitRelease) and not self._index.attestations:
            return self._only(Status.FAIL, str(self._bundle or names.PROVENANCE), lack)

        files += filter(self._index.mentions, self._listing.set_aside)
        unsigned_sums = self._sums_that_need_no_attestation(sums_files, files)
        files = [file for file in sums_files if file not in unsigned_sums] + files
        found = self._index.verdicts(files)
        verdicts = [found.get(file) or self._unattested(file, lack) for file in files]

        passed = [verdict for verdict in verdicts if verdict.status is Status.PASS]
        accepted = tuple(dict.fromkeys(verdict.signer for verdict in passed if verdict.signer))
        results = [*self._file_results(verdicts), *self._signer_warnings(accepted)]
        report = Report(tuple(results))
        if self._listing.selection is None and accepted:
            report += Report(tuple(self._unbound_names(passed, unsigned_sums)))
            report += self._check_nothing_is_missing(accepted, files)
        elif accepted:
            report += Report(tuple(self._named_unsigned_sums(unsigned_sums)))
        signed_names = frozenset(verdict.file.name for verdict in passed if verdict.binds_the_name)
        return Attested(report, accepted, frozenset(file.name for file in files), signed_names)

    def _files(self) -> list[Artifact]:
        if isinstance(self._listing, RelkitRelease) and self._listing.sums:
            # The others have failed already, as extra files.
            return [file for file in self._listing.files if file.name in self._listing.listed_names]
        return list(self._listing.files)

    def _take(self, readings: Iterable[Reading]) -> None:
        """Index the attestations of the kind that was asked for, and note why the rest are of no use."""
        for reading in readings:
            if isinstance(reading, UnsupportedEvidence):
                self._unsupported.append(reading)
            elif not isinstance(reading, Attestation):
                self._why_unusable.append(reading.reason)
            elif reason := reading.why_unwanted(self._trust):
                self._why_unusable.append(reason)
            elif reading.is_last_resort and self._trust.predicate_type is None:
                self._last_resorts.append(reading)
            else:
                self._index.add(reading)

    def _take_last_resorts(self, files: Sequence[Artifact]) -> None:
        """Index the attestations that count only where no other bears on any file."""
        if any(map(self._index.mentions, files)):
            return
        # GitHub's store gives the same one for each file.
        for attestation in {
            (found.payload, found.certificate): found for found in self._last_resorts
        }.values():
            self._index.add(attestation)

    def _store_to_ask(self, files: Sequence[Artifact]) -> Repository | None:
        """Return the repository whose stored attestations may stand in for bundles that did not come."""
        if self._trust.identity is None or self._trust.offline or self._bundle:
            return None
        if isinstance(self._listing, PackageFiles) or any(map(self._index.mentions, files)):
            return None
        # relkit's release carries its bundle. Only on GitHub may the store hold it instead.
        listing = self._listing
        if isinstance(listing, RelkitRelease) and (
            listing.tag is None or names.PROVENANCE in listing.present
        ):
            return None
        return self._trust.identity.repository

    def _ask_store(self, store: Repository, files: Sequence[Artifact]) -> None:
        """Ask only about files that are not yet covered, since GitHub allows few requests with no token."""
        for file in files:
            if not file.digest():
                self._why_unusable.append(
                    "GitHub is asked only by SHA-256; name the file, or a bundle with --bundle"
                )
            elif not self._index.vouches_for(file):
                self._take(stored_evidence(store, file.digest()))

    def _explain_lack(self, store: Repository | None) -> str:
        """Say why a file that no attestation mentions has none."""
        causes = list(dict.fromkeys(self._why_unusable))[:MOST_CAUSES]
        attestations = self._index.attestations
        if len(attestations) == 1:
            causes.insert(0, f"its digest is not in {attestations[0].source}")
        elif attestations:
            causes.insert(0, "its digest is not in any bundle")
        elif store:
            causes.append(
                f"GitHub has no such attestation for it in {store.path}, or shows it only to a GH_TOKEN"
            )
        elif not causes and isinstance(self._listing, RelkitRelease):
            return "is missing; download it, or name it with --bundle"
        elif not causes and isinstance(self._listing, PackageFiles):
            causes.append("its registry has no attestation for it")
        elif not causes and self._trust.offline and self._trust.identity:
            causes.append(
                "no bundle came with it, and --offline forbids asking GitHub; name one with --bundle"
            )
        elif not causes:
            causes.append("no bundle came with it; name one with --bundle")
        if attestations:
            causes.append("remove it, or name the files to check; do not use it")
        elif not (self._why_unusable or self._trust.expects_relkit_release):
            causes.append("if nobody signed it, --checksums-only compares its checksum")
        return f"{self._lack}: {'; '.join(causes)}"

    def _unattested(self, file: Artifact, lack: str) -> FileVerdict:
        fault = self._evidence.lookalikes.get(file.name)
        if fault and self._listing.selection is None:
            return FileVerdict(file, Status.FAIL, f"is an extra file: it is {self._lack}, and {fault}")
        # Where others are attested, a file with only such a signature is still an extra file.
        if not self._index.attestations and (reasons := self._unsupported_for(file)):
            return FileVerdict(file, Status.UNCHECKED, "; ".join(reasons[:MOST_CAUSES]))
        return FileVerdict(file, Status.FAIL, lack)

    def _unsupported_for(self, file: Artifact) -> list[str]:
        """Give the reason of each signature that relkit cannot judge, and that may be the file's."""
        signed_files = {None, file, *(sums.file for sums in self._listing.sums if sums.matches(file))}
        return [found.reason for found in self._unsupported if found.signed_file in signed_files]

    def _sums_that_need_no_attestation(
        self, sums_files: Sequence[Artifact], files: Sequence[Artifact]
    ) -> list[Artifact]:
        """Return the checksum files of a project that attests each file instead. They vouch for nothing."""
        if isinstance(self._listing, RelkitRelease) or not files:
            return []
        harmless = {sums.file for sums in self._listing.sums if sums.is_harmless}
        return [file for file in sums_files if file in harmless and not self._index.mentions(file)]

    def _file_results(self, verdicts: Iterable[FileVerdict]) -> Iterator[Result]:
        """Report each file. What holds for several because of one attestation is said once, of that."""
        groups: dict[tuple[str, Status, str, str], list[str]] = defaultdict(list)
        for verdict in verdicts:
            if verdict.signer:
                attestation = verdict.signer.attestation
                check = claim_shown(attestation, self._trust).value
                groups[check, verdict.status, attestation.source, verdict.detail].append(verdict.file.name)
            else:
                yield self._result(verdict.status, verdict.file.name, verdict.detail)
            if verdict.warning:
                yield self._result(Status.WARN, verdict.file.name, verdict.warning)
        for (check, status, source, detail), file_names in groups.items():
            if len(file_names) == 1:
                yield Result(check, status, file_names[0], f"{detail} ({source})")
            else:
                yield Result(check, status, source, f"{detail} ({len(file_names)} files)")

    def _signer_warnings(self, accepted: Iterable[SignerVerdict]) -> Iterator[Result]:
        for signer in accepted:
            if signer.warning:
                yield self._result(Status.WARN, signer.attestation.source, signer.warning)

    def _named_unsigned_sums(self, unsigned_sums: Iterable[Artifact]) -> Iterator[Result]:
        for file in unsigned_sums:
            if file.name in (self._listing.selection or ()):
                yield self._result(Status.WARN, file.name, "is a checksum file, and is not itself signed")

    def _unbound_names(
        self, passed: Iterable[FileVerdict], unsigned_sums: Sequence[Artifact]
    ) -> Iterator[Result]:
        """Warn where nothing signed says which names the release has."""
        for sums in self._listing.sums:
            if sums.lists_a_release and sums.file in unsigned_sums:
                detail = "is not itself signed, so it may leave files out"
                yield self._result(Status.WARN, sums.file.name, detail)
        for verdict in passed:
            if not verdict.binds_the_name and verdict.file in self._listing.files:
                yield self._result(Status.WARN, verdict.file.name, "its bytes are signed, but not its name")

    def _check_nothing_is_missing(
        self, accepted: Sequence[SignerVerdict], files: Sequence[Artifact]
    ) -> Report:
        """Look for removed files. Only signed checksum files say for certain which files a release has."""
        every_sums = [sums for sums in self._listing.sums if sums.lists_a_release]
        has_signed_sums = bool(every_sums) and all(self._index.vouches_for(sums.file) for sums in every_sums)
        results = tuple(self._missing_files(accepted, files, has_signed_sums=has_signed_sums))
        if has_signed_sums:
            return Report(results)
        return Report(
            results, ("that no file was removed along with its attestation: no signed sums list them",)
        )

    def _missing_files(
        self, accepted: Sequence[SignerVerdict], files: Sequence[Artifact], *, has_signed_sums: bool
    ) -> Iterator[Result]:
        """Report each file that the trusted signer attested for this build, and that is not there."""
        commits = {signer.commit for signer in accepted}
        in_use = {attestation for file in files for attestation in self._index.holding_digest_of(file)}
        # The check of checksums reports a missing file that they list.
        accounted_for = self._listing.listed_names.union(self._listing.present)
        for attestation in self._index.attestations:
            attested = {subject.file_name for subject in attestation.subjects} - {""}
            missing = _absent_names(attestation, attested, accounted_for)
            source = attestation.source
            gaps = dict.fromkeys(missing, f"is missing, but {source} attests it")
            if attestation.statement is None and attestation not in in_use:
                gaps[source] = "signs a file that is missing"
            if not gaps:
                continue
            signer = self._index.judge(attestation)
            if signer.status is not Status.PASS or signer.commit not in commits:
                continue
            for subject, detail in gaps.items():
                # relkit attests only what it releases. Other builders also attest files that they keep.
                if {names.SUMS, names.MANIFEST} <= attested:
                    yield self._result(
                        Status.FAIL, subject, f"{detail}; download it, or name the files to check"
                    )
                elif has_signed_sums:
                    yield self._result(Status.WARN, subject, detail)
                else:
                    doubt = (
                        "it was removed, or never released; to check only the files that are here, name them"
                    )
                    yield self._result(Status.UNCHECKED, subject, f"{detail}: {doubt}")

    def _result(self, status: Status, subject: str, detail: str) -> Result:
        return Result(self._check_name, status, subject, detail)

    def _only(self, status: Status, subject: str, detail: str) -> Attested:
        return Attested(Report((self._result(status, subject, detail),)))


def _absent_names(attestation: Attestation, attested: set[str], present: frozenset[str]) -> list[str]:
    """List the attested names that no file has, in any spelling."""
    absent = sorted(attested - present)
    if not absent:
        return []
    spellings = set(map(attestation.comparable_name, present))
    return [name for name in absent if attestation.comparable_name(name) not in spellings]
