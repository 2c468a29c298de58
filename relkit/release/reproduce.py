"""`relkit reproduce`: verifies a release, builds its commit again in a scratch clone, and compares."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from relkit import git
from relkit.config.load import Workspace, load_workspace
from relkit.config.revision import current_revision
from relkit.model import names
from relkit.model.manifest import ARCHIVE, BINARY, CHECKSUMS, MANIFEST_LIMIT, PLAIN_FILE, Asset, Manifest
from relkit.model.report import Report, Result, Status
from relkit.release.assemble import Assembled, Circumstances, assemble
from relkit.release.checkout import name_some
from relkit.release.code_signatures import read_code
from relkit.release.codesign import code_files, with_signed_files
from relkit.release.members import UNREADABLE, MemberDifference, chunks_of, member_differences, members
from relkit.release.pack import pack
from relkit.release.plan import Plan, plan_release
from relkit.release.signers import configured_trust
from relkit.release.staged import Pack, write_hashed
from relkit.system import console
from relkit.system.errors import CheckError, IncompleteError, RelkitError, UsageError
from relkit.system.files import file_digest, read_bytes
from relkit.system.secrets import Secret
from relkit.verify.listing import RelkitRelease, VerifyOptions
from relkit.verify.run import check_listing
from relkit.verify.targets import parse_targets
from relkit.verify.targets.target import scratch_folder
from relkit.verify.trust import project_trust
from relkit.verify.trust.flags import refuse_trust_from_inside

# The build is someone else's, so it gets no variable that is named like a credential either.
_LIKE_A_SECRET = re.compile(
    r"TOKEN|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|(API|ACCESS|PRIVATE)_?KEY|_KEY$|^SSH_AUTH_SOCK$",
    re.IGNORECASE,
)
_LAST_LINES = 12


@dataclass(frozen=True)
class _Released:
    """A release that passed."""

    manifest: Manifest
    paths: Mapping[str, Path]
    digests: Mapping[str, str]
    """Of SHA256SUMS and of all that it lists."""

    @property
    def has_trusted_root(self) -> bool:
        """Whether it ships Sigstore's trusted root."""
        return self.manifest.trust.keyless is not None and names.TRUSTED_ROOT in self.digests

    @property
    def built_names(self) -> set[str]:
        """The files that follow from the commit."""
        if self.has_trusted_root:
            return self.digests.keys() - {names.TRUSTED_ROOT}
        return set(self.digests)

    def path(self, name: str) -> Path:
        """Return a file's path, and refuse one that the build, or anything else, has changed."""
        if file_digest(self.paths[name]) != self.digests[name]:
            raise CheckError(f"{self.paths[name]} changed after it was verified")
        return self.paths[name]


def reproduce(workspace: Workspace, argument: str, targets: Sequence[str], *, dev: bool) -> Report:
    """Report whether a release is what its commit builds. Nothing is built unless the release verifies."""
    with ExitStack() as cleanup:
        released, verified = _verify(workspace, argument, dev, cleanup)
        if released is None:
            return verified + Report(not_asked=("the rebuild: only a release that verifies is built",))
        manifest = released.manifest
        detail = f"is verified, and was signed for commit {manifest.commit}"
        results = [Result("release", Status.PASS, f"{manifest.name} {manifest.version}", detail)]
        report = Report(tuple(results), facts=verified.facts)
        if manifest.dirty:
            detail = "the release was built from files that differ from this commit, so none can repeat it"
            return report + Report((Result("build", Status.UNCHECKED, manifest.commit, detail),))

        scratch = scratch_folder(cleanup).resolve()
        try:
            rebuilt_workspace = _check_out(workspace, manifest.commit, scratch / "source")
        except IncompleteError as error:
            return report + Report((Result("build", Status.UNCHECKED, manifest.commit, str(error)),))
        tagged = git.resolve_commit(f"refs/tags/{manifest.tag}", workspace.root)
        if tagged not in (None, manifest.commit):
            detail = f"is commit {tagged} in this clone, but the release was signed for {manifest.commit}"
            return report + Report((Result("release", Status.FAIL, manifest.tag, detail),))
        _withhold_credentials(workspace)
        revision = current_revision(rebuilt_workspace, manifest.version)
        plan = plan_release(rebuilt_workspace, revision, scratch / "release", targets)
        return report + _rebuild_and_compare(plan, released, scratch)


def _verify(
    workspace: Workspace, argument: str, dev: bool, cleanup: ExitStack
) -> tuple[_Released | None, Report]:
    """Check the release under the [trust] of the user's own checkout, not that of the commit it names."""
    trust, options = project_trust(workspace, dev=dev), VerifyOptions()
    (target,) = parse_targets([argument])
    listing = target.list_files(trust, options, cleanup)
    if not isinstance(listing, RelkitRelease) or listing.selection is not None:
        raise UsageError(
            f"{argument} is not a whole release that relkit sealed; name its folder or its address"
        )
    refuse_trust_from_inside(trust.all_files, target)
    report = check_listing(listing, trust, options)
    if not report.ok or listing.manifest is None:
        return None, report
    files = {name: listing.present[name] for name in (*listing.listed_names, names.SUMS)}
    paths = {name: Path(file.path or name) for name, file in files.items()}
    return _Released(listing.manifest, paths, {name: file.digest() for name, file in files.items()}), report


def _withhold_credentials(workspace: Workspace) -> None:
    for variable in (*filter(_LIKE_A_SECRET.search, os.environ), *workspace.config.codesign.secrets):
        Secret(variable)


def _check_out(workspace: Workspace, commit: str, folder: Path) -> Workspace:
    """Clone the commit, so that no other file of the user's work tree can reach the build."""
    root = workspace.root.resolve()
    top = git.work_tree(root)
    if top is None:
        raise UsageError(f"{root} is not in a git clone; run this in a clone of the project")
    if git.resolve_commit(commit, top) is None:
        raise IncompleteError("this clone lacks the commit; run `git fetch --tags`")
    git.git(
        "clone", "--quiet", "--no-checkout", "--config", "core.autocrlf=false", "--", top, folder, cwd=top
    )
    if git.resolve_commit(commit, folder) is None:
        git.git("fetch", "--quiet", "--update-shallow", "origin", commit, cwd=folder)
    # Submodules and Git LFS find their servers from this address.
    origin = git.run_git("remote", "get-url", "origin", cwd=top).stdout.decode().strip()
    if origin:
        without_login = re.sub(r"^(https?://)[^/@]*@", r"\1", origin)
        git.git("remote", "set-url", "origin", "--", without_login, cwd=folder)
    git.git("checkout", "--quiet", "--detach", commit, cwd=folder)
    if (folder / ".gitmodules").exists():
        git.git("submodule", "update", "--quiet", "--init", "--recursive", cwd=folder)
    return load_workspace(folder / root.relative_to(top))


def _rebuild_and_compare(plan: Plan, released: _Released, scratch: Path) -> Report:
    console.warn(f"running the project's own build, from commit {plan.revision.commit}, as you")
    results, packs = [], []
    for job in plan.jobs:
        try:
            (built,) = pack(replace(plan, jobs=(job,)), ())
        except RelkitError as error:
            lines = str(error).splitlines()
            cause = "\n".join([lines[0], *lines[1:][-_LAST_LINES:]])
            results.append(Result("build", Status.UNCHECKED, job.name, f"cannot be built here: {cause}"))
            continue
        results += _describe_build(built, released.manifest)
        packs.append(_with_released_signatures(built, released, scratch / "signed" / job.name))
    if not packs:
        return Report(tuple(results))

    plan.out.mkdir()
    try:
        rebuilt = assemble(plan, packs, _circumstances(plan, released), plan.out)
    except RelkitError as error:
        detail = f"the rebuilt files cannot be assembled: {error}"
        return Report((*results, Result("build", Status.UNCHECKED, plan.revision.name, detail)))
    other_tools = _other_tools(released.manifest, rebuilt.manifest)
    results += other_tools

    compared = _comparable_names(plan, packs, released, rebuilt)
    for name in compared:
        results.append(_compare(name, released, rebuilt, plan.out, has_other_tools=bool(other_tools)))
    if not compared:
        results.append(Result("rebuild", Status.UNCHECKED, plan.revision.name, "no file could be compared"))
    return Report(tuple(results), not_asked=_left_out(released, compared))


def _left_out(released: _Released, compared: Sequence[str]) -> tuple[str, ...]:
    notes = []
    if released.has_trusted_root:
        notes.append(f"{names.TRUSTED_ROOT}: it is Sigstore's, and is not built from the commit")
    if left := sorted(released.built_names - set(compared)):
        notes.append(f"files that need other targets' builds: {name_some(left)}")
    return tuple(notes)


def _circumstances(plan: Plan, released: _Released) -> Circumstances:
    """Take from the release only what its commit does not decide, or a change there would go unseen."""
    manifest, project = released.manifest, plan.workspace.config.project
    circumstances = Circumstances(
        manifest.trust, project.repository, manifest.development, dirty=False, private=manifest.private
    )
    if not manifest.development:
        circumstances = replace(circumstances, trust=configured_trust(plan))
    # A keyless release spells it in GitHub's own letter case.
    if manifest.repository.lower() == project.repository.lower():
        circumstances = replace(circumstances, repository=manifest.repository)
    if project.private is not None:
        circumstances = replace(circumstances, private=project.private)
    if released.has_trusted_root:
        trusted_root = read_bytes(released.path(names.TRUSTED_ROOT), MANIFEST_LIMIT)
        circumstances = replace(circumstances, trusted_root=trusted_root)
    return circumstances


def _describe_build(built: Pack, manifest: Manifest) -> Iterator[Result]:
    job = built.job
    if not job.recipe.command:
        detail = "has no build command, so its files were taken from the commit as they are"
        yield Result("build", Status.WARN, job.name, detail)
    theirs = next((asset.compiler for asset in manifest.assets if asset.target == job.name), None)
    if theirs and theirs != built.record.compiler:
        detail = (
            f"the release was built by {theirs}, and this rebuild by {built.record.compiler or 'another'}"
        )
        yield Result("tools", Status.WARN, job.name, detail)


def _other_tools(released: Manifest, rebuilt: Manifest) -> list[Result]:
    results = []
    for tool, ours in rebuilt.tools.items():
        theirs = released.tools.get(tool, "a version that it does not record")
        if theirs != ours:
            detail = f"the release was made with {theirs}, and this rebuild with {ours}"
            results.append(Result("tools", Status.WARN, tool, detail))
    return results


def _with_released_signatures(built: Pack, released: _Released, folder: Path) -> Pack:
    """Take from the release each signed file that is the rebuilt one but for its signature.

    Nobody else can make those signatures. With them, every archive and package can come out the same.
    """
    forms = released.manifest.forms_of(built.job.name)
    if not forms or not forms[0].codesigned or not forms[0].contents or built.job.target is None:
        return built
    archive, contents = forms[0], forms[0].contents
    rebuilt = code_files(built)
    folder.mkdir(parents=True)
    if archive.kind == BINARY:
        candidates = dict.fromkeys(rebuilt, released.path(archive.name))
    else:
        by_name = {"/".join(filter(None, [contents.folder, file.path])): file for file in rebuilt}
        candidates = {}
        # An archive that cannot be read gives no signature, and so will differ.
        with suppress(*UNREADABLE):
            for number, (name, _mode, content) in enumerate(members(released.path(archive.name))):
                if name in by_name:
                    write_hashed(folder / str(number), chunks_of(content))
                    candidates[by_name[name]] = folder / str(number)

    signed = {}
    for file, path in candidates.items():
        code = read_code(path, built.job.target.os)
        if code and code.is_signed and code.digest == rebuilt[file].digest:
            signed[file] = path
    paths = name_some([file.path for file in signed]) or "no file"
    console.say(f"Took the release's signature for {paths} of {built.job.name}")
    return with_signed_files(built, signed)


def _comparable_names(
    plan: Plan, packs: Sequence[Pack], released: _Released, rebuilt: Assembled
) -> list[str]:
    """List the files to compare, assets first. With a target left out, those that list all must differ."""
    built_targets = {built.job.name for built in packs}
    compared = [asset.name for asset in rebuilt.manifest.assets if asset.kind != CHECKSUMS]
    compared += [asset.name for asset in released.manifest.assets if asset.target in built_targets]
    if len(packs) == len(plan.all_jobs):
        compared += sorted(released.digests.keys() | rebuilt.digests.keys())
    only_taken = released.digests.keys() - released.built_names
    return [name for name in dict.fromkeys(compared) if name not in only_taken]


def _compare(
    name: str, released: _Released, rebuilt: Assembled, folder: Path, *, has_other_tools: bool
) -> Result:
    if name not in rebuilt.digests:
        return Result("rebuild", Status.FAIL, name, "is only in the release")
    asset = next((asset for asset in rebuilt.manifest.assets if asset.name == name), None)
    if rebuilt.digests[name] == released.digests.get(name):
        if asset and asset.codesigned:
            return Result(
                "rebuild", Status.PASS, name, "is the same, with the release's code signatures put in"
            )
        return Result("rebuild", Status.PASS, name, "is the same, byte for byte")
    if name not in released.digests:
        return Result("rebuild", Status.FAIL, name, "is only in the rebuild")

    differences = member_differences(released.path(name), folder / name)
    detail = "differs"
    if differences:
        detail = f"differs in {name_some([difference.description for difference in differences])}"
    elif differences is not None:
        detail = "differs, though its members are the same"
    if has_other_tools and not _is_the_builds_doing(asset, differences):
        return Result("rebuild", Status.UNCHECKED, name, f"{detail}; use the tools that made the release")
    if asset is None or asset.kind == CHECKSUMS:
        detail += " (it also does whenever a file that it describes does)"
    return Result("rebuild", Status.FAIL, name, detail)


def _is_the_builds_doing(asset: Asset | None, differences: Sequence[MemberDifference] | None) -> bool:
    """Tell whether the project's own bytes differ. Those are the same under any version of relkit."""
    if asset is None:
        return False
    if asset.kind == ARCHIVE and differences is not None:
        return any(difference.is_in_content for difference in differences)
    return asset.kind in (ARCHIVE, BINARY, PLAIN_FILE)
