"""A project's README and licence files."""

import re
from pathlib import Path

from relkit.init.projects.draft import folders_upwards
from relkit.system.files import KIB, open_regular

_LICENCE_FILE = re.compile(r"((UN)?LICEN[CS]E|COPYING)([-.][\w.-]+)?", re.IGNORECASE | re.ASCII)
_OTHER_FILE = re.compile(r"(README|NOTICE)(\.(md|markdown|mkd|txt|rst|adoc|org))?", re.IGNORECASE)
_HEAD_OF_FILE = 64 * KIB
# The GNU licences are missing, since their text does not say whether later versions apply.
_PHRASES = {
    "MIT": "permission is hereby granted, free of charge, to any person obtaining a copy of this software"
    ".{0,600} this permission notice shall be included",
    "Apache-2.0": r"apache license version 2\.0, january 2004",
    "BSD-3-Clause": r"provided with the distribution\. .{0,10}neither the name",
    "BSD-2-Clause": r"provided with the distribution\. this software is provided",
    "ISC": "for any purpose with or without fee is hereby granted, provided that the above copyright",
    "MPL-2.0": r"^mozilla public license,? version 2\.0",
    "Unlicense": "this is free and unencumbered software released into the public domain",
}


def shipped_documents(root: Path) -> list[str]:
    """Relative paths. A member of a monorepo with no licence file of its own has the repository's."""
    licences = [
        Path(*[".."] * len(root.relative_to(path.parent).parts), path.name) for path in _licence_files(root)
    ]
    return [path.name for path in _files(root, _OTHER_FILE)] + [path.as_posix() for path in licences]


def licence_in_files(root: Path) -> str | None:
    """An SPDX expression, where the files leave no doubt."""
    files = _licence_files(root)
    found = [_licences_in(path) for path in files]
    is_choice = all(path.name.upper().startswith(("LICENSE-", "LICENCE-", "UNLICENSE")) for path in files)
    if not files or any(len(names) != 1 for names in found) or (len(files) > 1 and not is_choice):
        return None
    return " OR ".join(dict.fromkeys(names[0] for names in found))


def _licence_files(root: Path) -> list[Path]:
    return next(filter(None, (_files(folder, _LICENCE_FILE) for folder in folders_upwards(root))), [])


def _files(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    sources = (".go", ".py", ".js", ".rs", ".sh")
    named = (path for path in sorted(folder.iterdir()) if pattern.fullmatch(path.name))
    return [path for path in named if path.is_file() and path.suffix not in sources]


def _licences_in(path: Path) -> list[str]:
    with open_regular(path) as file:
        words = " ".join(file.read(_HEAD_OF_FILE).decode("utf-8-sig", "replace").lower().split())
    return [name for name, phrase in _PHRASES.items() if re.search(phrase, words)]
