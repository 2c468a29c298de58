"""The source of git.exe under Wine. It runs Linux's git, in place of Git for Windows.

Wine's ntdll can start a Linux program and wait for it. Drive Z: is the Linux root.
"""

import ctypes
import os
import re
import sys
from pathlib import Path

_PASSED_ON = ("GIT_", "LC_", "HOME", "XDG_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
# Wine's pipes are not Linux's, so the three streams go through files.
_SCRIPT = 'cd "$1" && streams=$2 && shift 2 && exec env "$@" <"$streams.in" >"$streams.out" 2>"$streams.err"'


def linux_form(text):
    """Turn a path on drive Z: at the end of an argument, also in a file: address, into a Linux path."""
    return re.sub(r"(?:(?<=file://)/)?\b[Zz]:([\\/].*)", lambda path: path[1].replace("\\", "/"), text)


def run_on_linux(arguments):
    encoded = [os.fsencode(argument) for argument in arguments]
    vector = (ctypes.c_char_p * (len(encoded) + 1))(*encoded, None)
    return ctypes.windll.ntdll["__wine_unix_spawnvp"](vector, True)


def take(path):
    content = path.read_bytes()
    path.unlink()
    return content


def main():
    streams = Path(os.environ["TEMP"], f"git-{os.urandom(8).hex()}")
    streams.with_suffix(".in").write_bytes(sys.stdin.buffer.read())
    variables = [f"{name}={value}" for name, value in os.environ.items() if name.startswith(_PASSED_ON)]
    arguments = map(linux_form, [str(Path.cwd()), str(streams), *variables, "git", *sys.argv[1:]])
    code = run_on_linux(["/bin/sh", "-c", _SCRIPT, "sh", *arguments])
    streams.with_suffix(".in").unlink()
    printed = take(streams.with_suffix(".out"))
    if "--show-toplevel" in sys.argv:
        printed = re.sub(rb"(?m)^/", b"Z:/", printed)
    sys.stdout.buffer.write(printed)
    sys.stderr.buffer.write(take(streams.with_suffix(".err")))
    return code


if __name__ == "__main__":
    sys.exit(main())
