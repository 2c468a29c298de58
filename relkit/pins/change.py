"""New bytes for a file: shown as a diff, or written."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from relkit import git
from relkit.system.errors import IncompleteError
from relkit.system.files import read_bytes
from relkit.system.staging import write_atomic
from relkit.system.yaml_tree import SIZE_LIMIT

_DIFF = ("diff", "--no-index", "--no-prefix", "--no-color", "--no-ext-diff", "--no-textconv", "--unified=3")


@dataclass(frozen=True)
class Change:
    path: Path
    name: str
    before: bytes
    after: bytes

    def apply(self) -> None:
        # A link to a file that has just been rewritten holds the new bytes already.
        if read_bytes(self.path, SIZE_LIMIT) not in (self.before, self.after):
            raise IncompleteError(
                f"{self.path} changed meanwhile, so it was left alone; run `relkit pin` again"
            )
        write_atomic(self.path, self.after)


def diff(changes: Sequence[Change]) -> str:
    """By git, as `difflib` takes quadratic time over a file that repeats a line."""
    with tempfile.TemporaryDirectory(prefix="relkit-") as scratch:
        for change in changes:
            name = Path(change.name).relative_to(Path(change.name).anchor)
            write_atomic(Path(scratch, "a", name), change.before)
            write_atomic(Path(scratch, "b", name), change.after)
        finished = git.run_git("-c", "core.autocrlf=false", *_DIFF, "a", "b", cwd=Path(scratch))
    if finished.code != 1:
        raise IncompleteError(f"git diff failed: {finished.output}")
    return finished.stdout.decode(errors="replace")
