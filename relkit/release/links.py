"""Symbolic links in an archive. One stays a link only if it leads to something else that is shipped."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from relkit.model import names
from relkit.release.checkout import folders_above
from relkit.release.plan import ARCHIVED, Job, PathPattern, Role
from relkit.system.errors import CheckError

# What is installed must not lead to what is not.
_MAY_LEAD_TO: dict[Role, tuple[Role, ...]] = {
    "binaries": ("binaries",),
    "data": ("binaries", "data"),
    "include": ARCHIVED,
}
# As many as macOS follows for one path. Linux follows 40.
_MOST_STEPS = 32


@dataclass(frozen=True, slots=True)
class ChosenFile:
    """A file of the work tree that a pattern asks for."""

    pattern: PathPattern
    source: str
    real: str
    """Where the source's links lead."""
    path: str
    link: str | None = None
    """Set if it is shipped as a link."""

    @property
    def role(self) -> Role:
        """The key that asks for it."""
        return self.pattern.role


def restore_links(job: Job, files: Sequence[ChosenFile], links: Mapping[str, str]) -> list[ChosenFile]:
    """Put links back in place of the copies that following them gave.

    `links` has the text of each link that was followed, by its source.
    """
    # Few users of Windows may make links.
    if job.is_for_windows or not links:
        return list(files)
    restorer = _Restorer(job, files, links)
    replaced: dict[ChosenFile, ChosenFile] = {}
    # A folder's link comes before the links inside it.
    for source, path, copies in sorted(restorer.followed_links(), key=lambda link: link[1]):
        if copies[0] not in replaced and (text := restorer.text_for(source, path, copies)):
            link = replace(copies[0], source=source, path=path, link=text)
            replaced |= dict.fromkeys(copies, link)
    return list(dict.fromkeys(replaced.get(file, file) for file in files))


class _Restorer:
    def __init__(self, job: Job, files: Sequence[ChosenFile], links: Mapping[str, str]) -> None:
        self._job, self._links = job, links
        self._files = [file for file in files if file.role in ARCHIVED]
        self._with_content: dict[str, list[ChosenFile]] = defaultdict(list)
        self._count_at: Counter[str] = Counter()
        for file in self._files:
            self._with_content[file.real].append(file)
            self._count_at.update([file.path, *folders_above(file.path)])

    def followed_links(self) -> list[tuple[str, str, list[ChosenFile]]]:
        """List the source and the path of each link that could stand for all the copies at that path."""
        copies_at = defaultdict(list)
        for file in self._files:
            for source in self._links_above(file):
                path = file.path.removesuffix(file.source.removeprefix(source))
                copies_at[source, path, file.role].append(file)
        return [
            (source, path, copies)
            for (source, path, role), copies in copies_at.items()
            if role in _MAY_LEAD_TO
            and len(copies) == self._count_at[path]
            and self._is_asked_for_whole(source, path, copies)
        ]

    def text_for(self, source: str, path: str, copies: Sequence[ChosenFile]) -> str | None:
        """Return what the link at `path` should say, or None if the archive lacks what it leads to."""
        originals = set.intersection(*(self._twins(copy, path, more_direct=True) for copy in copies))
        if not originals:
            return None
        folder = posixpath.dirname(path)
        # Its own text is kept where that still holds, so that a chain of links stays one.
        written = posixpath.normpath(posixpath.join(folder, self._links[source]))
        if not all(written in self._twins(copy, path, more_direct=False) for copy in copies):
            written = min(originals)
        return posixpath.relpath(f"/{written}", f"/{folder}")

    def _twins(self, copy: ChosenFile, path: str, *, more_direct: bool) -> set[str]:
        """Return the other paths that hold a copy's content just as `path` does."""
        rest = copy.path.removeprefix(path)
        twins = set()
        for other in self._with_content[copy.real]:
            if other is copy or other.role not in _MAY_LEAD_TO[copy.role] or not other.path.endswith(rest):
                continue
            if copy.role == "binaries" and posixpath.dirname(other.path) != posixpath.dirname(path):
                continue
            if not more_direct or len(self._links_above(other)) < len(self._links_above(copy)):
                twins.add(other.path.removesuffix(rest))
        return twins

    def _links_above(self, file: ChosenFile) -> list[str]:
        return [source for source in (file.source, *folders_above(file.source)) if source in self._links]

    def _is_asked_for_whole(self, source: str, path: str, copies: Sequence[ChosenFile]) -> bool:
        """Tell whether the config puts the link itself at `path`, and picks no single file through it."""
        for pattern in self._job.patterns:
            if not pattern.matches(source) and any(pattern.matches(copy.source) for copy in copies):
                return False
        return self._job.destination(copies[0].pattern, source) == path


def require_links_inside(job: Job, roles: Mapping[str, Role], links: Mapping[str, str]) -> None:
    """Refuse a link that does not end at something that is shipped with it.

    `roles` has every path of the archive, and `links` the text of those that are links.
    """
    for role in {roles[path] for path in links}:
        reachable = {path for path in roles if roles[path] in _MAY_LEAD_TO.get(role, ())}
        folders = {folder for path in reachable for folder in folders_above(path)}
        for path, text in links.items():
            if roles[path] != role:
                continue
            is_allowed = path in reachable and not job.is_for_windows
            if role == "binaries" and "/" in text:
                is_allowed = False
            if not (is_allowed and _ends_inside(path, links, reachable, folders)):
                raise CheckError(f"the link {path} leads to {text}, which is not shipped with it")


def _ends_inside(
    path: str, links: Mapping[str, str], files: Collection[str], folders: Collection[str]
) -> bool:
    """Follow a path through the archive step by step, as the system will once it is unpacked."""
    here: list[str] = []
    ahead = path.split("/")
    followed = 0
    while ahead:
        step = ahead.pop(0)
        if step == ".." and here:
            here.pop()
            continue
        place = "/".join([*here, step])
        if not names.is_flat(step):
            return False
        if place in folders:
            here.append(step)
        elif place not in files:
            return False
        elif place not in links:
            return not ahead
        else:
            followed += 1
            if followed > _MOST_STEPS:
                return False
            ahead = links[place].split("/") + ahead
    # A link to a folder that holds it would send whoever copies the folder in circles.
    return bool(here) and "/".join(here) not in folders_above(path)
