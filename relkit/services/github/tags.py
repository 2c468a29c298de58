"""What a tag points at."""

from typing import Literal
from urllib.parse import quote

from relkit.model.manifest import Commit, Record
from relkit.services.github.api import Api
from relkit.system.errors import IncompleteError

MOST_NESTED_TAGS = 10


class _Object(Record):
    type: Literal["commit", "tag", "tree", "blob"]
    sha: Commit


class _Pointer(Record):
    object: _Object


def tag_commit(api: Api, tag: str) -> str | None:
    """The commit behind a tag, through any annotated tags; None if there is no such tag."""
    pointer = api.find(f"/git/ref/tags/{quote(tag)}", _Pointer)
    if pointer is None:
        return None
    for _ in range(MOST_NESTED_TAGS):
        if pointer is None or pointer.object.type != "tag":
            break
        pointer = api.find(f"/git/tags/{pointer.object.sha}", _Pointer)
    if pointer is None or pointer.object.type != "commit":
        raise IncompleteError(f"the tag {tag} of {api.repository.url} does not lead to a commit")
    return pointer.object.sha
