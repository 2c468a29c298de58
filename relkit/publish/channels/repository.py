"""The channel repository, and the tap and bucket that may live apart from it."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from relkit.config.channels import Channels
from relkit.config.load import Workspace
from relkit.model import names
from relkit.publish.channels.clone import Clone, Edit, Remote
from relkit.publish.channels.packages import FORMULA, SCOOP, stated_version_scheme
from relkit.publish.channels.rules import with_pointer
from relkit.publish.channels.state import STATE_FILE, Change, ChannelState, Pointer
from relkit.publish.published import Published
from relkit.publish.verified import VerifiedRelease
from relkit.system.errors import CheckError, InputError

_ATTRIBUTES = ".gitattributes"
_POINTER_FILES = (names.SHELL_INSTALLER, names.POWERSHELL_INSTALLER, names.MANIFEST, names.SUMS)

Files = dict[str, bytes | None]


class ChannelRepository:
    def __init__(self, workspace: Workspace, settings: Channels, published: Published, scratch: Path) -> None:
        self._project, self._published, self._scratch = workspace.config.project.name, published, scratch
        apart = {FORMULA: settings.homebrew, SCOOP: settings.scoop}
        homes = {kind: (own or settings).repository for kind, own in apart.items()}
        remotes = _remotes([settings.repository, *homes.values()], workspace.root)
        self._main = remotes[settings.repository]
        self._homes = {kind: remotes[address] for kind, address in homes.items()}
        self._clones: dict[Remote, Clone] = {}

    def read(self) -> ChannelState:
        return self._state(self._fresh(self._main))

    def change(self, decide: Callable[[ChannelState], Change]) -> ChannelState:
        """Returns the state as read back."""
        clone = self._clone(self._main)

        def edit() -> Edit:
            old = self._state(clone)
            change = decide(old)
            state = change.state
            for channel in change.channels:
                state = with_pointer(
                    state, channel, self._completed(state, channel, channel not in old.channels)
                )
            files = self._packages(clone, state, change.channels) | self._attributes(clone)
            for channel in change.channels:
                files |= self._pointer(clone, channel, self._release(state, channel))
            if state != old:
                files[f"{self._project}/{STATE_FILE}"] = state.to_json()
            return Edit(files, change.message)

        clone.update(edit)
        return self._state(clone)

    def follow(self, state: ChannelState, channels: tuple[str, ...]) -> bool:
        """Bring a tap or bucket that lives apart into line. Returns whether one was behind."""
        message = "; ".join(f"{name} to {state.pointer(name).version or 'nothing'}" for name in channels)

        def update(clone: Clone) -> bool:
            return clone.update(
                lambda: Edit(self._packages(clone, state, channels), f"{self._project}: move {message}")
            )

        apart = [remote for remote in dict.fromkeys(self._homes.values()) if remote != self._main]
        updated = [update(self._fresh(remote)) for remote in apart]
        return any(updated)

    def _clone(self, remote: Remote) -> Clone:
        if remote not in self._clones:
            self._clones[remote] = Clone(remote, self._scratch / f"clone-{len(self._clones)}.git")
        return self._clones[remote]

    def _fresh(self, remote: Remote) -> Clone:
        if remote in self._clones:
            self._clones[remote].refresh()
        return self._clone(remote)

    def _state(self, clone: Clone) -> ChannelState:
        path = f"{self._project}/{STATE_FILE}"
        source = f"{path} in {clone.remote.address}"
        data = clone.read(path)
        if data is not None:
            state = ChannelState.parse(data, source)
            if state.name != self._project:
                raise InputError(f"{source} is for the project {state.name}")
            return state
        if any(re.fullmatch(rf"{re.escape(self._project)}/[^/]+/{names.SUMS}", file) for file in clone.paths):
            raise InputError(f"{source} is gone, and with it the withdrawals; restore it from git's history")
        return ChannelState(name=self._project)

    def _completed(self, state: ChannelState, channel: str, is_new: bool) -> Pointer:
        """The channel's pointer, with what only the tap and the release can tell."""
        pointer, release = state.pointer(channel), self._release(state, channel)
        scheme = pointer.version_scheme
        if is_new:
            scheme = stated_version_scheme(self._clone(self._homes[FORMULA]), self._project, channel)
        written = {kind.name for kind in self._homes if release and kind.render(release.manifest, channel, 0)}
        packages = tuple(sorted({*pointer.packages, *written}))
        return pointer.model_copy(update={"version_scheme": scheme, "packages": packages})

    def _release(self, state: ChannelState, channel: str) -> VerifiedRelease | None:
        """Files are made only from a verified release, never from the repository's copy of one."""
        version = state.version_of(channel)
        if version is None:
            return None
        release = self._published.get(version)
        if release.digest != state.pointer(channel).digest:
            raise CheckError(f"the host's {version} is not the one that {STATE_FILE} records for {channel}")
        return release

    def _packages(self, clone: Clone, state: ChannelState, channels: tuple[str, ...]) -> Files:
        kinds = [kind for kind, home in self._homes.items() if home == clone.remote]
        files: Files = {}
        for channel in channels:
            pointer, release = state.pointer(channel), self._release(state, channel)
            for kind in kinds:
                if kind.name in pointer.packages:
                    rendered = (
                        kind.render(release.manifest, channel, pointer.version_scheme) if release else None
                    )
                    files[kind.path_in(clone, self._project, channel)] = rendered
        return files

    def _pointer(self, clone: Clone, channel: str, release: VerifiedRelease | None) -> Files:
        folder = f"{self._project}/{channel}/"
        old = (path.removeprefix(folder) for path in clone.paths if path.startswith(folder))
        files: Files = {folder + name: None for name in old if _belongs_in_pointer(name)}
        if release:
            files |= {
                folder + name: release.read(name) for name in release.digests if _belongs_in_pointer(name)
            }
        return files

    def _attributes(self, clone: Clone) -> Files:
        """A checkout that changed line endings would serve files that no longer match their sums."""
        rule, old = f"/{self._project}/** -text".encode(), clone.read(_ATTRIBUTES) or b""
        if rule in old.splitlines():
            return {}
        return {_ATTRIBUTES: old + (b"\n" if old and not old.endswith(b"\n") else b"") + rule + b"\n"}


def _belongs_in_pointer(name: str) -> bool:
    return name in _POINTER_FILES or names.is_signature(name)


def _remotes(addresses: list[str], root: Path) -> dict[str, Remote]:
    """The token is for the host of the first web address; the others get git's own credentials."""
    token = os.environ.get("RELKIT_CHANNELS_TOKEN", "").strip() or None
    hosts = {address: urlsplit(address)[:2] for address in addresses if re.match("https?://", address)}
    first = next(iter(hosts.values()), None)
    remotes = {}
    for address in addresses:
        is_path = not re.match(r"[^/\\]{2,}:", address)
        remote = Remote(str((root / address).resolve()) if is_path else address)
        remotes[address] = replace(remote, token=token) if first and hosts.get(address) == first else remote
    return remotes
