"""What a pinned action's own repository says: whether the commit is its own, and what the action uses."""

import re
from dataclasses import dataclass, replace

from relkit.model.report import Status
from relkit.pins.finder import find_references
from relkit.pins.judge import BUILT_FROM_DOCKERFILE, Verdict
from relkit.pins.references import Action, Local, Reference, Unknown
from relkit.pins.refs import Refs, names_version
from relkit.pins.remote import Remote
from relkit.pins.trees import called_file, is_dockerfile
from relkit.system.errors import IncompleteError, InputError
from relkit.system.yaml_tree import SIZE_LIMIT, yaml_text

_EXACT = re.compile(r"[0-9]\.[0-9]+\.[0-9]")
_IN_WORKSPACE = Unknown("it is read from the job's workspace, not from the repository that names it")


@dataclass(frozen=True)
class Upstream:
    origin: Verdict
    refs: Refs | None = None
    """None unless the commit is the repository's own."""
    file: str = ""
    references: tuple[Reference, ...] = ()
    unread: Verdict | None = None
    """Why there are no references, where that is not because the action has none."""


def inspect(remote: Remote, action: Action) -> Upstream:
    try:
        commit = _commit(action, remote.refs())
        if commit not in remote.refs().commits.values() and commit not in remote.history():
            detail = f"the commit is on no branch or tag of {action.repository}, so it may be a fork's"
            return Upstream(Verdict(Status.FAIL, detail, "name a tag, and run `relkit pin`"))
    except IncompleteError as error:
        return Upstream(Verdict(Status.UNCHECKED, str(error)))
    own = Upstream(
        Verdict(Status.PASS, f"pinned to a commit of {action.repository}'s own history"), remote.refs()
    )
    try:
        tree = remote.tree(commit)
        file = called_file(tree, action.path, is_workflow=action.is_workflow)
        if file is None:
            raise InputError(
                f"there is no such {'workflow' if action.is_workflow else 'action'} at that commit"
            )
        if is_dockerfile(file):
            return replace(own, unread=BUILT_FROM_DOCKERFILE)
        found = find_references(yaml_text(tree.read(file, SIZE_LIMIT), file), file)
    except (IncompleteError, InputError) as error:
        return replace(own, unread=Verdict(Status.UNCHECKED, f"what it uses in turn is unknown: {error}"))
    return replace(own, file=file, references=tuple(_seen_from(action, reference) for reference in found))


def judge_comment(word: str, action: Action, refs: Refs) -> Verdict | None:
    """None where the comment names no version."""
    spellings = (word, f"v{word}", word.lstrip("vV"), word.lower())
    tagged = next((commit for spelling in spellings if (commit := refs.tag(spelling))), None)
    if not (names_version(word) or (tagged and _EXACT.search(word))):
        return None
    named = tagged or refs.branch(word)
    if named == _commit(action, refs):
        return Verdict(Status.PASS, f"it is {word}, as the comment says")
    truth = f"{word} is {named}" if named else f"{action.repository} has no such tag"
    if _EXACT.search(word) and (tagged or not named):
        return Verdict(
            Status.FAIL, f"the comment says {word}, but {truth}", "correct the commit or the comment"
        )
    return Verdict(Status.WARN, f"the comment says {word}, but {truth}", "name an exact version")


def _commit(action: Action, refs: Refs) -> str:
    sha = action.ref.lower()
    return refs.annotated.get(sha, sha)


def _seen_from(action: Action, reference: Reference) -> Reference:
    """A local call in another repository is a call to that repository, at the same commit."""
    local = reference.target
    if not isinstance(local, Local):
        return reference
    same_commit = replace(action, path=local.path, is_workflow=local.is_workflow)
    return replace(reference, target=_IN_WORKSPACE if local.in_workspace else same_commit)
