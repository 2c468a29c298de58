"""Checks pinned actions against their repositories, and follows what they use in turn."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from relkit.git.tree import Tree
from relkit.model.report import Result, Status
from relkit.pins.check.judge import Exceptions, PinVerdict, apply_exceptions, judge
from relkit.pins.check.scan import ScannedFile, parse_file
from relkit.pins.parse.references import (
    Action,
    Dockerfile,
    LocalCall,
    Reference,
    UnknownTarget,
    find_called_file,
    find_dockerfile,
)
from relkit.pins.parse.workflow import first_words
from relkit.pins.remote import ActionRepository, ActionServer, Refs, names_version, scratch_folder
from relkit.system.errors import IncompleteError, InputError

# GitHub nests workflows ten deep, and composite actions ten deep in those.
CHAIN_LIMIT = 20
FOLLOWED_LIMIT = 2000

_EXACT_VERSION = re.compile(r"[0-9]\.[0-9]+\.[0-9]")
_IN_WORKSPACE = UnknownTarget("it is read from the job's workspace, not from the repository that names it")


@dataclass(frozen=True)
class _Upstream:
    """What a pinned action's own repository says of it."""

    origin: PinVerdict
    """Whether the commit is the repository's own."""
    refs: Refs | None = None
    """None unless it is."""
    uses: tuple[tuple[str, Reference], ...] = ()
    """What the action uses in turn, each with the file that names it."""
    unread: PinVerdict | None = None
    """Why that is not known."""


_NOT_FOLLOWED = _Upstream(
    PinVerdict(
        Status.UNCHECKED,
        f"not followed: past the limit of {CHAIN_LIMIT} links in a chain, or {FOLLOWED_LIMIT:,} actions",
    )
)


def check_online(files: Sequence[ScannedFile], exceptions: Exceptions, prefix: str) -> Iterator[Result]:
    """Yield the files' results, with online verdicts in place of the offline ones on pinned actions."""
    references = (reference for scanned in files for reference, _ in scanned.verdicts)
    with scratch_folder() as scratch:
        upstreams = _explore(ActionServer(scratch), _pinned_actions(references))
    for scanned in files:
        if scanned.verdicts:
            yield from _FileCheck(scanned, upstreams, exceptions).results(prefix)
        else:
            yield from scanned.results(prefix)


@dataclass(frozen=True)
class _FileCheck:
    """Judges one file's references by what their repositories said."""

    scanned: ScannedFile
    upstreams: Mapping[Action, _Upstream]
    exceptions: Exceptions

    def results(self, prefix: str) -> Iterator[Result]:
        name = prefix + self.scanned.file.name
        comments = first_words(self.scanned.parsed.text, self.scanned.parsed.references)
        for reference, offline_verdict in self.scanned.verdicts:
            action = _pinned_action(reference)
            if action is None:
                yield offline_verdict.as_result(name, reference)
                continue
            verdict = self._judge_origin(reference, action)
            refs = self._upstream(action).refs
            if refs and (comment := _judge_comment(comments.get(reference, ""), action, refs)):
                verdict = comment._replace(finding=f"{verdict.finding}; {comment.finding}")
            yield verdict.as_result(name, reference)
            for link, link_verdict in self._judge_chains(reference, action):
                yield link_verdict.as_result(name, replace(link, place=reference.place))

    def _judge_chains(self, start: Reference, first: Action) -> Iterator[tuple[Reference, PinVerdict]]:
        """Judge all that an action leads to, each by its shortest chain."""
        pending = deque([(start, first, "")])
        seen = {first}
        while pending:
            caller, action, chain = pending.popleft()
            upstream = self._upstream(action)
            if upstream.unread:
                yield caller, _in_chain(self._excepted(upstream.unread, caller), chain, caller)
            for file, reference in upstream.uses:
                longer_chain = f"{chain}{caller.text} ({file}:{reference.place.line}) -> "
                called = _pinned_action(reference)
                if called in seen:
                    continue
                if called is None:
                    verdict = self._excepted(judge(reference), reference)
                else:
                    seen.add(called)
                    pending.append((reference, called, longer_chain))
                    verdict = self._judge_origin(reference, called)
                yield reference, _in_chain(verdict, longer_chain, reference)

    def _judge_origin(self, reference: Reference, action: Action) -> PinVerdict:
        """An exception allows a repository that cannot be asked, never a commit that is not its own."""
        origin = self._upstream(action).origin
        if origin.status is Status.FAIL:
            return origin
        return self._excepted(origin, reference)

    def _upstream(self, action: Action) -> _Upstream:
        return self.upstreams.get(action, _NOT_FOLLOWED)

    def _excepted(self, verdict: PinVerdict, reference: Reference) -> PinVerdict:
        return apply_exceptions(verdict, self.exceptions, self.scanned.file.name, reference)


def _in_chain(verdict: PinVerdict, chain: str, reference: Reference) -> PinVerdict:
    if not chain:
        return verdict
    finding = f"{verdict.finding}, in the chain {chain}{reference.text}"
    if not verdict.fix:
        return PinVerdict(verdict.status, finding)
    return PinVerdict(verdict.status, finding, "use a release that fixes it, or add an exception to [pins]")


def _judge_comment(word: str, action: Action, refs: Refs) -> PinVerdict | None:
    """Judge the first word of a pin's comment, or return None if it names no version."""
    spellings = (word, f"v{word}", word.lstrip("vV"), word.lower())
    tagged = next(filter(None, map(refs.tag, spellings)), None)
    is_exact = bool(_EXACT_VERSION.search(word))
    if not (names_version(word) or (tagged and is_exact)):
        return None
    named = tagged or refs.branch(word)
    if named == refs.peel(action.ref):
        return PinVerdict(Status.PASS, f"it is {word}, as the comment says")
    if named:
        finding = f"the comment says {word}, but {word} is {named}"
    else:
        finding = f"the comment says {word}, but {action.repository} has no such tag"
    is_branch = named and not tagged
    if is_exact and not is_branch:
        return PinVerdict(Status.FAIL, finding, "correct the commit or the comment")
    return PinVerdict(Status.WARN, finding, "name an exact version")


def _explore(server: ActionServer, actions: list[Action]) -> dict[Action, _Upstream]:
    """Ask about the actions, then about the pinned actions that those use, and so on."""
    upstreams: dict[Action, _Upstream] = {}
    for _ in range(CHAIN_LIMIT):
        new = [action for action in dict.fromkeys(actions) if action not in upstreams]
        level = server.ask(_inspect, new[: FOLLOWED_LIMIT - len(upstreams)])
        upstreams |= level
        actions = _pinned_actions(reference for upstream in level.values() for _, reference in upstream.uses)
    return upstreams


def _inspect(repository: ActionRepository, action: Action) -> _Upstream:
    try:
        refs = repository.refs()
        commit = refs.peel(action.ref)
        is_own = commit in refs.commits.values() or commit in repository.history()
    except IncompleteError as error:
        return _Upstream(PinVerdict(Status.UNCHECKED, str(error)))
    if not is_own:
        finding = (
            f"the commit is on no branch or tag of {action.repository}, so it may be a fork's, "
            "or from a branch that was rebuilt"
        )
        return _Upstream(PinVerdict(Status.FAIL, finding, "name a tag, and run `relkit pin`"))
    origin = PinVerdict(Status.PASS, f"pinned to a commit of {action.repository}'s own history")
    try:
        return _Upstream(origin, refs, uses=tuple(_read_uses(repository.tree(commit), action)))
    except (IncompleteError, InputError) as error:
        unread = PinVerdict(Status.UNCHECKED, f"what it uses in turn is unknown: {error}")
        return _Upstream(origin, refs, unread=unread)


def _read_uses(tree: Tree, action: Action) -> Iterator[tuple[str, Reference]]:
    """Yield what an action uses, with its Dockerfile's images, each after the name of its file."""
    file = find_called_file(tree.names, action.path, is_workflow=action.is_workflow)
    if file is None:
        raise InputError("there is no such action or workflow at that commit")
    for reference in parse_file(tree, file).references:
        match reference.target:
            case Dockerfile() as named:
                dockerfile = find_dockerfile(tree.names, file.name, named)
                if dockerfile is None:
                    raise InputError(f"there is no {named.path} at that commit")
                yield from ((dockerfile.name, image) for image in parse_file(tree, dockerfile).references)
            case LocalCall(in_workspace=True):
                yield file.name, replace(reference, target=_IN_WORKSPACE)
            case LocalCall(path, is_workflow):
                at_same_commit = replace(action, path=path, is_workflow=is_workflow)
                yield file.name, replace(reference, target=at_same_commit)
            case _:
                yield file.name, reference


def _pinned_action(reference: Reference) -> Action | None:
    if isinstance(reference.target, Action) and reference.target.is_pinned:
        return reference.target
    return None


def _pinned_actions(references: Iterable[Reference]) -> list[Action]:
    return list(filter(None, map(_pinned_action, references)))
