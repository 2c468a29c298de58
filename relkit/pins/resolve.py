"""What each unpinned action and image stands for now."""

import re
from collections.abc import Iterable
from functools import partial

from relkit.pins.references import Action, Image, Target
from relkit.pins.registry import mirrors_from_environment, resolve_digest
from relkit.pins.remote import Remote, Server, scratch_folder
from relkit.pins.rewrite import Pin
from relkit.system.errors import IncompleteError, RelkitError
from relkit.system.parallel import parallel_map


def resolve(targets: Iterable[Target]) -> dict[Target, Pin | RelkitError]:
    distinct = list(dict.fromkeys(targets))
    actions = [target for target in distinct if isinstance(target, Action)]
    images = [target for target in distinct if isinstance(target, Image)]
    pin_image = partial(_pin_image, mirrors=mirrors_from_environment())
    with scratch_folder() as scratch:
        commits = Server(scratch).ask(_pin_action, actions)
    return dict([*commits.items(), *zip(images, parallel_map(pin_image, images), strict=True)])


def _pin_image(image: Image, mirrors: dict[str, str]) -> Pin | RelkitError:
    try:
        return Pin(resolve_digest(image, mirrors))
    except RelkitError as error:
        return error


def _pin_action(remote: Remote, action: Action) -> Pin | RelkitError:
    try:
        commit = _commit(remote, action)
    except IncompleteError as error:
        return error
    return Pin(commit, remote.refs().label(commit, action.ref))


def _commit(remote: Remote, action: Action) -> str:
    ref = action.ref
    commits = remote.refs().meanings(ref)
    if len(commits) > 1:
        raise IncompleteError(f"{ref} is both a tag and a branch; write refs/tags/{ref} or refs/heads/{ref}")
    if not commits and re.fullmatch("[0-9a-fA-F]{7,39}", ref):
        commits = {commit for commit in remote.history() if commit.startswith(ref.lower())}
    if len(commits) != 1:
        raise IncompleteError(f"{ref} names no branch, tag or single commit of {action.repository}")
    return commits.pop()
