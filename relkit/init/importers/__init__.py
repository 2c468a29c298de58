"""Carries other tools' configs over. Each tool has a module whose `apply` adds to a draft.

An importer runs nothing of the project. Each setting is carried over, known to have no effect, or
returned among the draft's leftovers with what to do.
"""

from relkit.init.importers import cargo_deny, cargo_dist, goreleaser, last_release
from relkit.init.importers.settings import ImportRequest
from relkit.init.projects.draft import ConfigDraft
from relkit.system.errors import InputError

_IMPORTERS = (
    cargo_dist.apply,
    goreleaser.apply,
    last_release.apply,
    cargo_deny.apply,
)


def import_configs(request: ImportRequest, draft: ConfigDraft) -> ConfigDraft:
    """Return the draft with the settings of every tool that the project uses."""
    try:
        for apply in _IMPORTERS:
            draft = apply(request, draft)
    except InputError as error:
        raise InputError(f"{error}\nTo set the project up without that file, pass --no-import.") from error
    return draft
