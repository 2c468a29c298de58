"""Runs the config's commands, with their arguments as text on every system."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from relkit.config.build import Hook
from relkit.release.plan import Job
from relkit.system import console, process
from relkit.system.errors import IncompleteError, InputError, UsageError
from relkit.system.files import KIB, absolute, open_regular

_SYSTEM_RUNS_SCRIPTS = os.name != "nt"
_POWERSHELL_OPTIONS = ("-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-File")
_BATCH_VARIABLE = "RELKIT_BUILD_COMMAND"


def run_script(job: Job, timestamp: int) -> None:
    """Run a job's command with its hooks. Raises IncompleteError unless they all succeed."""
    cargo_home = Path(os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo"))  # noqa: PTH111
    fill = partial(job.fill, root=str(job.root), cargohome=str(absolute(job.root / cargo_home)))
    recipe = job.recipe
    script = Hook.model_construct(command=recipe.command, env=recipe.env)
    for step in (*recipe.before, script, *recipe.after):
        words = [fill(word) for word in step.command]
        env = {"SOURCE_DATE_EPOCH": str(timestamp)} | {name: fill(value) for name, value in step.env.items()}
        folder = job.root / fill(step.dir or ".")
        if not folder.is_dir():
            raise _cannot_run(words[0], f"there is no folder {folder}")
        console.say(f"Building {job.name}: {shlex.join(words)}")
        run_command(words, folder, env, timeout=recipe.timeout, purpose=f"the build of {job.name}")


def run_command(
    words: Sequence[str], folder: Path, env: Mapping[str, str], *, timeout: float, purpose: str
) -> None:
    """Run a command of the config in a folder. Raises IncompleteError, naming `purpose`, if it fails."""
    program, *arguments = words
    command = [*_starting_words(program, folder, env.get("PATH")), *arguments]
    if not _SYSTEM_RUNS_SCRIPTS and command[0].lower().endswith((".cmd", ".bat")):
        # cmd reads a batch file's arguments as code. It expands a variable once only, so that what
        # comes out of this one keeps its quotes and its percent signs.
        env = {**env, _BATCH_VARIABLE: _batch_command_line(command)}
        command = ["cmd", "/d", "/v:off", "/c", f"%{_BATCH_VARIABLE}%"]
    finished = process.run(command, cwd=folder, env=env, timeout=timeout, merge_output=True)
    if finished.code != 0:
        raise IncompleteError(f"{purpose} failed with exit code {finished.code}:\n{finished.output}")
    if finished.output:
        console.detail(finished.output)


def _starting_words(program: str, root: Path, search_path: str | None) -> list[str]:
    """Return the words that start a program: its full path, or an interpreter and the script."""
    script = root / program
    if _is_path(program) and script.is_file():
        # Windows knows no `#!` line, and no system starts a PowerShell script that lacks one.
        line = _interpreter_line(script)
        if script.suffix.lower() == ".ps1" and not (line and _SYSTEM_RUNS_SCRIPTS):
            powershell = _interpreter(("pwsh", "powershell"), program, search_path)
            return [powershell, *_POWERSHELL_OPTIONS, str(script)]
        if not _SYSTEM_RUNS_SCRIPTS and (words := _interpreter_words(line)):
            return [_interpreter([PurePosixPath(words[0]).name], program, search_path), *words[1:], program]
    found = _locate(program, root, search_path)
    if _interpreter_line(Path(found)).endswith(b"\r\n"):
        raise _cannot_run(program, "save it with LF line ends, not CRLF")
    return [found]


def _is_path(program: str) -> bool:
    return "/" in program or os.sep in program


def _interpreter_line(path: Path) -> bytes:
    """Return what follows a script's `#!`, or nothing."""
    try:
        with open_regular(path) as file:
            line = file.readline(KIB)
    except InputError:
        return b""
    if not line.startswith(b"#!"):
        return b""
    return line.removeprefix(b"#!")


def _interpreter_words(line: bytes) -> list[str]:
    words = line.decode(errors="replace").split()
    if words and PurePosixPath(words[0]).name == "env":
        return [word for word in words[1:] if word != "-S"]
    return words


def _interpreter(choices: Sequence[str], program: str, search_path: str | None) -> str:
    for name in choices:
        if found := process.find_program(name, search_path):
            return found
    raise _cannot_run(program, f"it needs {' or '.join(choices)}, which is not on PATH")


def _locate(program: str, root: Path, search_path: str | None) -> str:
    """Find a path from the folder of relkit.toml, and a bare name on PATH alone."""
    if _is_path(program):
        # Given a full path, `which` searches no folder, and only tries endings such as .cmd.
        if found := shutil.which(str(root / program)):
            return found
        if (root / program).is_file():
            raise _cannot_run(program, _remedy_for_plain_file())
        cause = "there is no such file"
    else:
        if found := process.find_program(program, search_path):
            return found
        if (root / program).is_file():
            raise _cannot_run(program, f"write ./{program}")
        cause = "it is not on PATH"
    if " " in program:
        raise _cannot_run(program, 'give each argument an item of its own, as in ["go", "build"]')
    raise _cannot_run(program, cause)


def _remedy_for_plain_file() -> str:
    if _SYSTEM_RUNS_SCRIPTS:
        return "make it executable (chmod +x)"
    return "start it with a #! line, or put the program that runs it first"


def _cannot_run(program: str, reason: str) -> IncompleteError:
    return IncompleteError(f"cannot run {program}: {reason}")


def _batch_command_line(command: Sequence[str]) -> str:
    """Quote each word in which cmd would find a meaning."""
    words = []
    for word in command:
        if "\n" in word or "\r" in word:
            raise UsageError(f"build.command: a batch file cannot be given a line break, as in {word!r}")
        if re.fullmatch(r"[\w#$*+./:?@\\-]+", word):
            words.append(word)
        else:
            # A program that the batch file passes this on to would read \" as a quote within the word.
            escaped = re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""')
            words.append(f'"{escaped}"')
    return " ".join(words)
