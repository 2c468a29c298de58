"""GitHub Releases: a draft, the uploads, a check of what it holds, and only then the public release."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import mkdtemp

from relkit.config.load import Workspace
from relkit.model import names
from relkit.model.report import ReportError
from relkit.provenance.bundle import BUNDLE_LIMIT
from relkit.publish.channels.flags import Flags
from relkit.publish.hosts.assets import Assets, Held, unequal
from relkit.publish.hosts.host import other_bytes, require_tag_at
from relkit.publish.notes import below_own_text, release_notes
from relkit.publish.verified import VerifiedRelease, verify
from relkit.services.github.releases import LARGEST_ASSET, MOST_ASSETS, GitHubRelease, Releases
from relkit.services.github.tags import tag_commit
from relkit.system import console
from relkit.system.errors import CheckError, IncompleteError
from relkit.system.files import format_size
from relkit.system.retry import retry


class GitHubHost:
    def __init__(self, workspace: Workspace, releases: Releases, scratch: Path) -> None:
        self._workspace, self._releases, self._scratch = workspace, releases, scratch

    def place(self, tag: str) -> str:
        return f"{self._releases.api.repository.url}/releases/tag/{tag}"

    def has(self, tag: str) -> bool:
        self._releases.require_visible()
        return self._releases.by_tag(tag) is not None

    def put(self, release: VerifiedRelease, *, dry_run: bool) -> VerifiedRelease:
        manifest = release.manifest
        _require_fit(release)
        notes = release_notes(self._workspace, release)
        self._releases.require_visible()
        target = self._check_tag(release)
        if public := self._releases.by_tag(manifest.tag):
            return self._already_public(release, public)
        if dry_run:
            if found := self._find_draft(manifest.tag):
                Assets(self._releases, found, self._scratch).differences(release)
            console.detail(notes)
            return release
        draft = self._draft(release, notes, target)
        assets = Assets(self._releases, draft, self._scratch)
        release = self._with_signatures_of_draft(release, assets)
        assets.make_equal_to(release)
        body = below_own_text(draft.body or "", notes)
        if body != draft.body:
            self._releases.update(draft, body=body)
        self._make_public(release, draft)
        if unequal(release.digests, assets.held(release)):
            raise CheckError(f"something else changed {manifest.tag} as it became public; `relkit verify` it")
        console.say(f"{self.place(manifest.tag)} is public")
        return release

    def _check_tag(self, release: VerifiedRelease) -> dict[str, str]:
        """Returns the field that has GitHub make the tag, if it is missing.

        Only then: a job's token can neither make nor change a release that names a commit
        whose workflows differ from the default branch's.
        """
        commit = tag_commit(self._releases.api, release.manifest.tag)
        require_tag_at(release, commit)
        return {} if commit else {"target_commitish": release.manifest.commit}

    def _already_public(self, release: VerifiedRelease, public: GitHubRelease) -> VerifiedRelease:
        held = Assets(self._releases, public, self._scratch).held(release)
        if names.SUMS not in held:
            raise CheckError(
                f"{public.html_url} is public already, without {names.SUMS}. relkit adds nothing to a public "
                "release: delete it (keep the tag), or make it a draft, then publish again"
            )
        signed = {name: digest for name, digest in release.digests.items() if not names.is_signature(name)}
        if odd := unequal(signed, held):
            raise other_bytes(release, public.html_url, odd)
        console.say(f"{public.html_url} holds this release already")
        signatures = {name: each for name, each in held.items() if names.is_signature(name)}
        return self._with_signatures(release, signatures, {})

    def _with_signatures_of_draft(self, release: VerifiedRelease, assets: Assets) -> VerifiedRelease:
        ours = {name: release.folder / name for name in release.digests if names.is_signature(name)}
        theirs = {name: each for name, each in assets.held(release).items() if name in ours and each.digest}
        try:
            return self._with_signatures(release, theirs, ours)
        except ReportError:
            console.say("The draft's signatures are not for this release; replacing them")
            return release

    def _with_signatures(
        self, release: VerifiedRelease, theirs: Mapping[str, Held], spare: Mapping[str, Path]
    ) -> VerifiedRelease:
        """The release with the host's signatures, and `spare` ones where it has none, if that verifies."""
        signed = {name: release.folder / name for name in release.digests if not names.is_signature(name)}
        digests = {name: release.digests[name] for name in (*signed, *spare)}
        if digests | {name: each.digest for name, each in theirs.items()} == release.digests:
            return release
        folder = Path(mkdtemp(dir=self._scratch))
        for name, path in {**signed, **spare}.items():
            shutil.copyfile(path, folder / name)
        for name, each in theirs.items():
            self._releases.download(each.asset, folder / name, limit=BUNDLE_LIMIT)
        what = f"{release.version}, with the signatures that GitHub holds,"
        return verify(self._workspace, folder, what, version=release.version, pins=True)

    def _find_draft(self, tag: str) -> GitHubRelease | None:
        drafts = (each for each in self._releases.newest() if each.draft and each.tag_name == tag)
        return min(drafts, key=lambda draft: draft.id, default=None)

    def _draft(self, release: VerifiedRelease, notes: str, target: Mapping[str, str]) -> GitHubRelease:
        """A request to make one may take effect and still fail, so each attempt looks first."""
        manifest = release.manifest

        def find_or_create() -> GitHubRelease:
            return self._find_draft(manifest.tag) or self._releases.create(
                tag_name=manifest.tag,
                name=f"{manifest.name} {manifest.version}",
                body=notes,
                draft=True,
                **target,
            )

        return retry(find_or_create)

    def _make_public(self, release: VerifiedRelease, draft: GitHubRelease) -> None:
        """It stays a prerelease until it is promoted to `latest`, which a backport never will be."""
        latest = Flags(self._releases, self._workspace.config.project).latest()
        is_backport = not release.version.is_prerelease and latest is not None and release.version < latest
        target = self._check_tag(release)
        self._releases.update(draft, draft=False, prerelease=not is_backport, make_latest="false", **target)
        public = self._releases.by_tag(release.manifest.tag)
        if public is None or public.id != draft.id:
            raise IncompleteError(f"GitHub does not show {release.manifest.tag} as public; publish again")
        self._check_tag(release)


def _require_fit(release: VerifiedRelease) -> None:
    if len(release.digests) > MOST_ASSETS:
        raise CheckError(f"the release has {len(release.digests)} files, and GitHub takes {MOST_ASSETS}")
    for name in release.digests:
        size = (release.folder / name).stat().st_size
        if size > LARGEST_ASSET:
            raise CheckError(
                f"{name} is {format_size(size)}, and GitHub takes only files under 2 GiB; "
                "split it, or use `relkit publish --to DIR` and another host"
            )
        if size == 0:
            raise CheckError(f"{name} is empty, and GitHub takes no empty file; leave it out of the release")
        if not names.is_portable(name):
            raise CheckError(
                f"GitHub would rename {name}, and {names.SUMS} would no longer match; "
                "use only letters, digits and . _ + @ - in its name"
            )
