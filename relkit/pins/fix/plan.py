"""Works out what each unpinned reference stands for now, and the new bytes of each file."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from relkit import git
from relkit.model.report import Report, Result, Status
from relkit.pins.check.judge import PinVerdict, needs_its_tag
from relkit.pins.check.scan import ScannedFile, scan
from relkit.pins.check.selection import SelectedFiles, select_files
from relkit.pins.fix.rewrite import Pin, rewrite_dockerfile, rewrite_yaml
from relkit.pins.parse.references import Action, ContainerImage, LocalCall, Reference, ReferenceTarget
from relkit.pins.remote import ActionRepository, ActionServer, scratch_folder
from relkit.services.oci import RegistryClient, mirrors_from_environment
from relkit.system.errors import IncompleteError, RelkitError
from relkit.system.files import label, read_bytes
from relkit.system.parallel import parallel_map
from relkit.system.secrets import mask_secrets
from relkit.system.staging import write_atomic
from relkit.system.yaml_tree import SIZE_LIMIT

_DIFF = ("diff", "--no-index", "--no-prefix", "--no-color", "--no-ext-diff", "--no-textconv", "--text")

_Resolved = Mapping[ReferenceTarget, Pin | RelkitError]


@dataclass(frozen=True)
class PinnedFile:
    """New bytes for a file."""

    path: Path
    """With its links followed."""
    name: str
    before: bytes
    after: bytes

    def apply(self) -> None:
        """Write the new bytes, unless someone has edited the file since it was read."""
        if read_bytes(self.path, SIZE_LIMIT) != self.before:
            raise IncompleteError(
                f"{self.path} changed meanwhile, so it was left alone; run `relkit pin` again"
            )
        write_atomic(self.path, self.after)


@dataclass(frozen=True)
class PinPlan:
    """What `relkit pin` would do."""

    changes: tuple[PinnedFile, ...]
    report: Report
    """For each reference: a pass if it gets a pin, a warning if that may not last, else `unchecked`."""

    def diff(self) -> str:
        """Return the changes as a diff for `git apply`, with less context if that leaves out a secret.

        git makes it, as `difflib` takes quadratic time over a file that repeats a line.
        """
        with scratch_folder() as scratch:
            for change in self.changes:
                name = Path(change.name).relative_to(Path(change.name).anchor)
                write_atomic(scratch / "a" / name, change.before)
                write_atomic(scratch / "b" / name, change.after)
            for context in (3, 2, 1):
                arguments = ("-c", "core.autocrlf=false", *_DIFF, f"--unified={context}", "a", "b")
                finished = git.run_git(*arguments, cwd=scratch, env={"GIT_DIFF_OPTS": ""})
                if finished.code != 1:
                    raise IncompleteError(f"git diff failed: {finished.output}")
                diff = finished.stdout.decode(errors="replace")
                if mask_secrets(diff) == diff:
                    break
        return diff


@dataclass(frozen=True)
class _FileToPin:
    selected: SelectedFiles
    scanned: ScannedFile

    @property
    def name(self) -> str:
        return self.selected.prefix + self.scanned.file.name

    @property
    def path(self) -> Path:
        return Path(os.path.realpath(self.selected.tree.root / self.scanned.file.name))

    @property
    def top(self) -> Path:
        return git.work_tree(self.selected.tree.root) or self.selected.tree.root

    @property
    def unpinned(self) -> list[tuple[Reference, PinVerdict]]:
        """List the actions and images that keep the check from passing."""
        return [
            (reference, verdict)
            for reference, verdict in self.scanned.verdicts
            if verdict.status in (Status.FAIL, Status.UNCHECKED)
            and not isinstance(reference.target, LocalCall)
        ]


def plan_pins(paths: Sequence[Path]) -> PinPlan:
    """Resolve what is unpinned in the repositories, folders or files, and write nothing."""
    results: list[Result] = []
    files: list[_FileToPin] = []
    for selected in select_files(paths):
        results += selected.empty_folders
        for file in _files_to_pin(selected):
            if file.scanned.whole_verdict.status is not Status.PASS:
                results += file.scanned.results(selected.prefix)
            elif not file.path.is_relative_to(file.top):
                # In a git work tree, such a file was not even read.
                refusal = PinVerdict(Status.UNCHECKED, f"left alone: it is a link to outside {file.top}")
                results.append(refusal.as_result(file.name))
            else:
                files.append(file)

    references = (reference for file in files for reference, _ in file.unpinned)
    resolved = _resolve(reference.target for reference in references if _can_pin(reference))

    changes: dict[Path, PinnedFile] = {}
    for file in files:
        pins, own_results = _choose_pins(file, resolved)
        results += own_results
        if pins:
            changes[file.path] = _pinned_file(file, pins)  # A link and its target are one change.
    return PinPlan(tuple(changes.values()), Report(tuple(results)))


def _files_to_pin(selected: SelectedFiles) -> Iterator[_FileToPin]:
    """Yield the files that were selected, and the Dockerfiles that they lead to."""
    named = set(selected.files)
    scanned_files = scan(
        selected.tree, selected.files, selected.exceptions, follows_calls=selected.follows_calls
    )
    for scanned in scanned_files:
        if scanned.file in named or scanned.file.is_dockerfile:
            yield _FileToPin(selected, scanned)


def _can_pin(reference: Reference) -> bool:
    if isinstance(reference.target, Action):
        return not needs_its_tag(reference.target)
    return isinstance(reference.target, ContainerImage) and reference.editable


def _choose_pins(file: _FileToPin, resolved: _Resolved) -> tuple[dict[Reference, Pin], list[Result]]:
    """Return the pins that were found for a file, and a result for each of its unpinned references."""
    pins = {}
    results = []
    for reference, verdict in file.unpinned:
        if not _can_pin(reference):
            outcome = PinVerdict(Status.UNCHECKED, f"left alone: {verdict.detail}")
        elif isinstance(pin := resolved[reference.target], Pin):
            pins[reference] = pin
            outcome = _describe(pin)
        else:
            outcome = PinVerdict(Status.UNCHECKED, f"left alone: {pin}")
        results.append(outcome.as_result(file.name, reference))
    return pins, results


def _describe(pin: Pin) -> PinVerdict:
    finding = pin.value
    if pin.label:
        finding += f" ({pin.label})"
    if not pin.is_on_side_branch:
        return PinVerdict(Status.PASS, finding)
    return PinVerdict(
        Status.WARN,
        f"pinned to {finding}, which is only on a side branch. "
        "If that branch is rebuilt, the commit is lost, and `verify --online` takes it for a fork's",
        "prefer a tag or the default branch",
    )


def _pinned_file(file: _FileToPin, pins: Mapping[Reference, Pin]) -> PinnedFile:
    parsed = file.scanned.parsed
    if file.scanned.file.is_dockerfile:
        text = rewrite_dockerfile(parsed.text, pins)
    else:
        text = rewrite_yaml(parsed.text, parsed.references, pins)
    byte_order_mark = parsed.data.removesuffix(parsed.text.encode())
    # `git apply` follows no link, and starts from the top of the repository.
    name = file.path.relative_to(file.top).as_posix()
    if file.selected.prefix:
        name = label(file.path)
    return PinnedFile(file.path, name, parsed.data, byte_order_mark + text.encode())


def _resolve(targets: Iterable[ReferenceTarget]) -> _Resolved:
    distinct = list(dict.fromkeys(targets))
    actions = [target for target in distinct if isinstance(target, Action)]
    images = [target for target in distinct if isinstance(target, ContainerImage)]
    resolve_image = partial(_resolve_image, mirrors=mirrors_from_environment())
    with scratch_folder() as scratch:
        commits = ActionServer(scratch).ask(_resolve_action, actions)
    digests = zip(images, parallel_map(resolve_image, images), strict=True)
    return dict([*commits.items(), *digests])


def _resolve_image(image: ContainerImage, mirrors: Mapping[str, str]) -> Pin | RelkitError:
    try:
        return Pin(RegistryClient(image.name, mirrors).resolve_tag(image.tag or "latest"))
    except RelkitError as error:
        return error


def _resolve_action(repository: ActionRepository, action: Action) -> Pin | RelkitError:
    try:
        commit = _find_commit(repository, action)
        is_on_side_branch = repository.is_only_on_side_branch(commit)
    except IncompleteError as error:
        return error
    return Pin(commit, repository.refs().label(commit, action.ref), is_on_side_branch)


def _find_commit(repository: ActionRepository, action: Action) -> str:
    ref = action.ref
    commits = repository.refs().meanings(ref)
    if len(commits) > 1:
        raise IncompleteError(f"{ref} is both a tag and a branch; write refs/tags/{ref} or refs/heads/{ref}")
    if not commits and re.fullmatch("[0-9a-fA-F]{7,39}", ref):
        commits = {commit for commit in repository.history() if commit.startswith(ref.lower())}
    if len(commits) != 1:
        raise IncompleteError(f"{ref} names no branch, tag or single commit of {action.repository}")
    return commits.pop()
