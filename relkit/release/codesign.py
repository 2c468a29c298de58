"""`relkit codesign`: has a vendor's tool sign the staged programs and libraries. Runs no build."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from relkit.config.codesign import CodeSigner
from relkit.model.placeholders import placeholders_in
from relkit.release.checkout import name_some
from relkit.release.code_signatures import Code, read_code
from relkit.release.packagers.streams import read_blocks
from relkit.release.plan import Job, Plan
from relkit.release.script import run_command
from relkit.release.staged import ENVIRONMENT, Pack, StagedFile, write_hashed, write_record
from relkit.system import console
from relkit.system.errors import CheckError, UsageError
from relkit.system.files import file_digest, open_regular
from relkit.system.secrets import Secret
from relkit.system.staging import atomic_folder


def signer_for(plan: Plan, job: Job) -> CodeSigner | None:
    """Return the signer that the config sets for a job's programs, if any."""
    if job.target is None or not job.recipe.binaries:
        return None
    return plan.workspace.config.codesign.for_os(job.target.os)


def require_secrets(plan: Plan) -> None:
    """Refuse to begin unless every secret that the plan's signers declare is set."""
    for job in plan.jobs:
        if signer := signer_for(plan, job):
            _secrets_of(signer, job)


def codesign(plan: Plan, packs: Sequence[Pack]) -> list[Pack]:
    """Sign each pack that the config has a signer for. A pack is replaced whole or not at all."""
    finished = []
    for pack in packs:
        signer = signer_for(plan, pack.job)
        if signer is None:
            finished.append(pack)
        elif pack.record.codesigned:
            _require_signed(pack)
            console.say(f"{pack.job.name} is signed already")
            finished.append(pack)
        else:
            finished.append(_sign_pack(pack, signer))
    return finished


def require_codesigned(plan: Plan, packs: Sequence[Pack], *, is_trial: bool) -> None:
    """Refuse a pack that the config wants signed and is not, or that only says that it is signed."""
    for pack in packs:
        if pack.record.codesigned:
            _require_signed(pack)
        elif signer_for(plan, pack.job) and not is_trial and code_files(pack):
            raise CheckError(
                f"[codesign] asks that the programs of {pack.job.name} be signed, and they are not; "
                "run `relkit codesign` before `relkit seal`"
            )


def code_files(pack: Pack) -> dict[StagedFile, Code]:
    """Return the programs, and the libraries among the data, that can carry a signature."""
    if pack.job.target is None:
        return {}
    found = {}
    for file in pack.files("binaries", "data"):
        if file.link is None and (code := read_code(pack.folder / file.location, pack.job.target.os)):
            found[file] = code
    return found


def with_signed_files(pack: Pack, signed: Mapping[StagedFile, Path]) -> Pack:
    """Rewrite a pack with signed copies in place of some of its files."""
    with atomic_folder(pack.folder) as folder:
        files = tuple(_carry_over(pack, file, signed.get(file), folder) for file in pack.record.files)
        if pack.environment:
            write_hashed(folder / ENVIRONMENT, [pack.environment])
        record = pack.record.model_copy(update={"files": files, "codesigned": True})
        digest = write_record(record, folder)
    return replace(pack, record=record, digest=digest)


def _carry_over(pack: Pack, file: StagedFile, signed: Path | None, folder: Path) -> StagedFile:
    if file.link is not None:
        return file
    (folder / file.location).parent.mkdir(parents=True, exist_ok=True)
    if signed is None:
        write_hashed(folder / file.location, pack.chunks(file))
        return file
    with open_regular(signed) as opened:
        size, digest = write_hashed(folder / file.location, read_blocks(opened))
    return replace(file, size=size, sha256=digest)


def _require_signed(pack: Pack) -> None:
    files = code_files(pack)
    unsigned = [file.path for file, code in files.items() if not code.is_signed]
    if unsigned or not files:
        raise CheckError(
            f"the pack of {pack.job.name} says that it is signed, but there is no signature on "
            f"{name_some(unsigned) or 'any file'}; run `relkit pack` and `relkit codesign` again"
        )


def _secrets_of(signer: CodeSigner, job: Job) -> dict[str, str]:
    secrets = {}
    for variable in signer.secrets:
        value = Secret(variable).read()
        if value is None:
            raise UsageError(f"signing the programs of {job.name} needs {variable}, which is not set")
        secrets[variable] = value
    return secrets


def _sign_pack(pack: Pack, signer: CodeSigner) -> Pack:
    job, files = pack.job, code_files(pack)
    if not files:
        console.warn(f"nothing of {job.name} is signed, since it holds only scripts and plain data")
        return pack
    # The commands see copies, so that whatever else they write or change never reaches the pack.
    with TemporaryDirectory(prefix="relkit-") as scratch:
        # A level down, so that a command can put files of its own beside the folder.
        folder = Path(scratch, job.name)
        signed = {}
        # Libraries first: Apple's tools expect to find them signed.
        for number, file in enumerate(sorted(files, key=lambda file: file.role == "binaries")):
            # On Windows, a library keeps the signature of its own maker.
            if job.is_for_windows and file.role == "data" and files[file].is_signed:
                continue
            signed[file] = _sign_file(pack, file, signer, folder / str(number))
        if signer.after and signed:
            _run_after(job, signer, folder, signed)
        return with_signed_files(pack, signed)


def _sign_file(pack: Pack, file: StagedFile, signer: CodeSigner, folder: Path) -> Path:
    """Sign a copy of a staged file in a folder of its own, and return that copy."""
    job = pack.job
    system = job.target.os if job.target else ""
    # A build job chooses the names, and the command may hand them to a shell that holds the secrets.
    copy = folder / re.sub(r"[^\w.+-]", "_", file.path.rpartition("/")[2], flags=re.ASCII)
    output = folder / "signed" / copy.name
    output.parent.mkdir(parents=True)
    write_hashed(copy, pack.chunks(file))
    before = read_code(copy, system)

    console.say(f"Signing {file.path} for {job.name}")
    words = [job.fill(word, file=str(copy), signed=str(output)) for word in signer.command]
    _run(words, job, signer, f"signing {file.path} for {job.name}")
    if output.is_file() and any("signed" in placeholders_in(word) for word in signer.command):
        output.replace(copy)

    after = read_code(copy, system) if copy.is_file() else None
    if after is None or before is None or after.digest != before.digest:
        raise CheckError(f"the signing command changed more of {file.path} ({job.name}) than its signature")
    if not after.is_signed or (file.role == "binaries" and file_digest(copy) == file.sha256):
        raise CheckError(
            f"the signing command exited with 0, but left {file.path} ({job.name}) unsigned or as it was; "
            "it must sign {file} in place, or write {signed}, with a certificate"
        )
    return copy


def _run_after(job: Job, signer: CodeSigner, folder: Path, signed: Mapping[StagedFile, Path]) -> None:
    digests = {file: file_digest(copy) for file, copy in signed.items()}
    words = [job.fill(word, folder=str(folder)) for word in signer.after]
    console.say(f"Running {words[0]} on the signed files of {job.name}")
    _run(words, job, signer, f"the command after signing {job.name}")
    for file, copy in signed.items():
        if not copy.is_file() or file_digest(copy) != digests[file]:
            raise CheckError(f"the command after signing changed {file.path} ({job.name})")


def _run(words: Sequence[str], job: Job, signer: CodeSigner, purpose: str) -> None:
    run_command(words, job.root, _secrets_of(signer, job), timeout=signer.timeout, purpose=purpose)
