"""Runs the project's build script."""

import os
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

from relkit.build.plan import Job
from relkit.system import console, process
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import KIB, open_regular


def run_script(job: Job, root: Path, timestamp: int) -> None:
    program, *arguments = command = [job.fill(part) for part in job.recipe.command]
    env = {"SOURCE_DATE_EPOCH": str(timestamp)} | {
        name: job.fill(value) for name, value in job.recipe.env.items()
    }
    console.say(f"Building {job.name}: {shlex.join(command)}")
    finished = process.run(
        [_locate(program, root, env.get("PATH")), *arguments],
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


def _locate(program: str, root: Path, search_path: str | None) -> str:
    """Windows looks for a program neither in the child's folder nor under endings such as .cmd."""
    is_path = "/" in program or os.sep in program
    if found := shutil.which(str(root / program) if is_path else program, path=search_path):
        with suppress(InputError), open_regular(Path(found)) as file:
            if (first := file.readline(KIB)).startswith(b"#!") and first.endswith(b"\r\n"):
                raise IncompleteError(
                    f"cannot run the build script {program}: save it with LF line ends, not CRLF"
                )
        return found
    if (root / program).is_file():
        remedy = "make it executable (chmod +x)" if is_path else f"write ./{program}"
    elif " " in program:
        remedy = 'give each argument an item of its own, as in ["go", "build"]'
    else:
        remedy = "there is no such file" if is_path else "it is not on PATH"
    raise IncompleteError(f"cannot run the build script {program}: {remedy}")
