"""`relkit generate`: compares the workflows that the config asks for with those on disk."""

import difflib
from dataclasses import dataclass
from pathlib import Path

from relkit.config.load import Workspace
from relkit.pins.parse.references import WORKFLOWS
from relkit.system.errors import UsageError
from relkit.system.files import MIB, is_inside, open_regular, read_bytes
from relkit.system.parsing import decode_text
from relkit.system.staging import write_atomic
from relkit.workflows.pipeline import Pipeline
from relkit.workflows.render import first_line, render_workflow
from relkit.workflows.validate import require_runnable_jobs, require_safe_to_release

WORKFLOW_LIMIT = 4 * MIB


@dataclass(frozen=True)
class WorkflowChange:
    """A workflow to write, replace or delete. None stands for no file."""

    name: str
    """From the top of the repository."""
    path: Path
    old: str | None
    new: str | None

    def describe(self) -> list[str]:
        """Return the lines that show how the file differs from the config's."""
        if self.old is None:
            return [f"{self.name} is missing"]
        old, new = self.old.splitlines(), (self.new or "").splitlines()
        return list(difflib.unified_diff(old, new, self.name, "from the config", lineterm="", n=2))

    def apply(self) -> None:
        """Write the file, or delete it."""
        if self.new is None:
            self.path.unlink()
        else:
            write_atomic(self.path, self.new.encode())


def plan_changes(workspace: Workspace) -> list[WorkflowChange]:
    """List what would make the workflows on disk the config's, and write nothing."""
    pipeline = Pipeline.of(workspace)
    _require_real_folder(pipeline.top / WORKFLOWS, pipeline.top)
    require_safe_to_release(pipeline)
    if taken := foreign_files(pipeline):
        raise UsageError(
            f"{taken[0]} was not written by relkit from {pipeline.config_path}, so it is left alone. "
            "Delete it, or choose other names with prefix under [ci] and workflow under [trust]"
        )
    existing = _read_own_files(pipeline)
    # A renamed workflow takes its pins along.
    renamed = "".join(text for name, text in existing.items() if name not in pipeline.paths.values())
    wanted = {
        name: render_workflow(pipeline, kind, existing.get(name, renamed))
        for kind, name in pipeline.paths.items()
    }
    require_runnable_jobs(pipeline, wanted)
    return [
        WorkflowChange(name, pipeline.top / name, existing.get(name), wanted.get(name))
        for name in wanted | existing
        if existing.get(name) != wanted.get(name)
    ]


def foreign_files(pipeline: Pipeline) -> list[str]:
    """List the names that the workflows need, but that other files have."""
    paths = {name: pipeline.top / name for name in pipeline.paths.values()}
    present = {name: path for name, path in paths.items() if path.exists() or path.is_symlink()}
    return [name for name, path in present.items() if not _is_own(path, pipeline)]


def _require_real_folder(folder: Path, top: Path) -> None:
    if not is_inside(folder, top) or is_inside(folder, top / ".git"):
        raise UsageError(f"{WORKFLOWS} leads outside the repository through a link; make it a folder")


def _read_own_files(pipeline: Pipeline) -> dict[str, str]:
    texts = {}
    for path in sorted((pipeline.top / WORKFLOWS).glob("*.y*ml")):
        if _is_own(path, pipeline):
            text = decode_text(read_bytes(path, WORKFLOW_LIMIT), str(path))
            # git on Windows checks text out with CRLF.
            texts[f"{WORKFLOWS}/{path.name}"] = text.replace("\r\n", "\n")
    return texts


def _is_own(path: Path, pipeline: Pipeline) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with open_regular(path) as file:
        return file.readline(WORKFLOW_LIMIT).decode("utf-8-sig", "replace").strip() == first_line(pipeline)
