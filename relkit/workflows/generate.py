"""`relkit generate`: the workflows that the config asks for, beside those on disk."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from relkit.config.load import Workspace
from relkit.render.templates import environment
from relkit.system.errors import UsageError
from relkit.system.files import MIB, open_regular, read_bytes
from relkit.system.parsing import decode_text
from relkit.system.staging import write_atomic
from relkit.workflows import workflow_text
from relkit.workflows.actions import KeptPins
from relkit.workflows.pipeline import WORKFLOWS, Pipeline
from relkit.workflows.soundness import require_sound

WORKFLOW_LIMIT = 4 * MIB


@dataclass(frozen=True)
class Change:
    name: str
    """From the top of the repository."""
    path: Path
    old: str | None
    new: str | None

    @property
    def diff(self) -> list[str]:
        old, new = ((text or "").splitlines() for text in (self.old, self.new))
        return list(difflib.unified_diff(old, new, self.name, "from the config", lineterm="", n=2))

    def apply(self) -> None:
        if self.new is None:
            self.path.unlink()
        else:
            write_atomic(self.path, self.new.encode())


def plan_changes(workspace: Workspace) -> list[Change]:
    """Empty where the workflows on disk are the config's."""
    pipeline = Pipeline.of(workspace)
    require_sound(pipeline)
    if taken := foreign_files(pipeline):
        raise UsageError(
            f"{taken[0]} was not written by relkit from {pipeline.config_path}, so it is left alone. "
            "Delete it, or choose other names with prefix under [ci] and workflow under [trust]"
        )
    own = _own_files(pipeline)
    left_over = "".join(text for name, text in own.items() if name not in pipeline.paths.values())
    # A renamed workflow takes its pins along.
    wanted = {name: render(pipeline, kind, own.get(name, left_over)) for kind, name in pipeline.paths.items()}
    changes = (Change(name, pipeline.top / name, own.get(name), wanted.get(name)) for name in wanted | own)
    return [change for change in changes if change.old != change.new]


def foreign_files(pipeline: Pipeline) -> list[str]:
    """The names that the workflows need, but that other files have."""
    paths = {name: pipeline.top / name for name in pipeline.paths.values()}
    present = {name: path for name, path in paths.items() if path.exists() or path.is_symlink()}
    return [name for name, path in present.items() if not _is_own(path, pipeline)]


def render(pipeline: Pipeline, kind: str, existing: str = "") -> str:
    kept = KeptPins.read(existing)
    filters: dict[str, Callable[..., str]] = {
        "text": workflow_text.text,
        "pin": kept.own,
        "steps": partial(workflow_text.steps, kept=kept),
        "job": partial(workflow_text.job, kept=kept),
    }
    jinja = environment(filters)
    jinja.globals.update(pipeline=pipeline, config=pipeline.config, ci=pipeline.config.ci)
    return f"{_first_line(pipeline)}\n{jinja.get_template(f'workflows/{kind}.yml.j2').render()}"


def _first_line(pipeline: Pipeline) -> str:
    return f"# Written by `relkit generate`. To change it, edit {workflow_text.text(pipeline.config_path)}."


def _own_files(pipeline: Pipeline) -> dict[str, str]:
    paths = (path for path in sorted((pipeline.top / WORKFLOWS).glob("*.y*ml")) if _is_own(path, pipeline))
    texts = {path.name: decode_text(read_bytes(path, WORKFLOW_LIMIT), str(path)) for path in paths}
    # git on Windows checks text out with CRLF.
    return {f"{WORKFLOWS}/{name}": text.replace("\r\n", "\n") for name, text in texts.items()}


def _is_own(path: Path, pipeline: Pipeline) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with open_regular(path) as file:
        return file.readline(WORKFLOW_LIMIT).decode("utf-8-sig", "replace").strip() == _first_line(pipeline)
