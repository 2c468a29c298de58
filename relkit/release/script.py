"""Runs the project's build script."""

import os
import shlex
import shutil
from pathlib import Path, PurePosixPath

from relkit.release.plan import Job
from relkit.system import console, process
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import KIB, open_regular

_SYSTEM_RUNS_SCRIPTS = os.name != "nt"


def run_script(job: Job, root: Path, timestamp: int) -> None:
    program, *arguments = command = [job.fill(part) for part in job.recipe.command]
    env = {"SOURCE_DATE_EPOCH": str(timestamp)} | {
        name: job.fill(value) for name, value in job.recipe.env.items()
    }
    console.say(f"Building {job.name}: {shlex.join(command)}")
    finished = process.run(
        [*_start(program, root, env.get("PATH")), *arguments],
        cwd=root,
        env=env,
        timeout=job.recipe.timeout,
        merge_output=True,
    )
    if finished.code != 0:
        raise IncompleteError(
            f"the build of {job.name} failed with exit code {finished.code}:\n{finished.output}"
        )
    if finished.output:
        console.detail(finished.output)


def _start(program: str, root: Path, search_path: str | None) -> list[str]:
    """Windows knows no `#!` line, so there a script is handed to the program of that name on PATH."""
    line = b"" if _SYSTEM_RUNS_SCRIPTS or not _is_path(program) else _interpreter_line(root / program)
    words = line.decode(errors="replace").split()
    if words and PurePosixPath(words[0]).name == "env":
        words = [word for word in words[1:] if word != "-S"]
    if words:
        name = PurePosixPath(words[0]).name
        if interpreter := shutil.which(name, path=search_path):
            return [interpreter, *words[1:], program]
        raise IncompleteError(f"cannot run the build script {program}: it needs {name}, which is not on PATH")
    found = _locate(program, root, search_path)
    if _interpreter_line(Path(found)).endswith(b"\r\n"):
        raise IncompleteError(f"cannot run the build script {program}: save it with LF line ends, not CRLF")
    return [found]


def _interpreter_line(path: Path) -> bytes:
    try:
        with open_regular(path) as file:
            return file.readline(KIB) if file.read(2) == b"#!" else b""
    except InputError:
        return b""


def _is_path(program: str) -> bool:
    return "/" in program or os.sep in program


def _locate(program: str, root: Path, search_path: str | None) -> str:
    """Windows looks for a program neither in the child's folder nor under endings such as .cmd."""
    is_path = _is_path(program)
    if found := shutil.which(str(root / program) if is_path else program, path=search_path):
        return found
    if (root / program).is_file():
        remedy = "make it executable (chmod +x)" if is_path else f"write ./{program}"
    elif " " in program:
        remedy = 'give each argument an item of its own, as in ["go", "build"]'
    else:
        remedy = "there is no such file" if is_path else "it is not on PATH"
    raise IncompleteError(f"cannot run the build script {program}: {remedy}")
