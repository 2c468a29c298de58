"""Becomes `sitecustomize` for the pip that resolves requirements, and stops it from starting any program.

`--only-binary` is not enough: a wheel may require a URL, and pip would build what lies there.
"""

import sys


def _refuse_programs(event: str, arguments: tuple[object, ...]) -> None:
    if event == "subprocess.Popen":
        raise PermissionError("relkit resolves from wheels only, and this needs a build or a checkout")


if sys.orig_argv[1:3] == ["-m", "pip"]:
    sys.addaudithook(_refuse_programs)
