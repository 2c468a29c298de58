"""Becomes `sitecustomize` for the pip that resolves requirements.

It stops pip from starting any program: `--only-binary` is not enough, since a wheel may require a URL, and
pip would build what lies there. And it ends pip when an index trickles, which pip's own timeout never does.
"""

import os
import socket
import sys
import time
from pathlib import Path
from typing import Any


def _refuse_programs(event: str, arguments: tuple[object, ...]) -> None:
    if event == "subprocess.Popen":
        raise PermissionError("relkit resolves from wheels only, and this needs a build or a checkout")


def _require_pace(seconds: float, least_bytes: int) -> None:
    read_into = socket.SocketIO.readinto

    def paced_read_into(self: Any, buffer: Any) -> int | None:
        start = time.monotonic()
        count = read_into(self, buffer)
        self.waited = getattr(self, "waited", 0) + time.monotonic() - start
        self.received = getattr(self, "received", 0) + (count or 0)
        if self.received >= least_bytes:
            self.waited = self.received = 0
        elif self.waited > seconds:
            # pip would only try again after an error. The file tells relkit why it ended.
            Path(__file__).with_name("too-slow").touch()
            os._exit(1)
        return count

    socket.SocketIO.readinto = paced_read_into  # type: ignore[method-assign,assignment]


if sys.orig_argv[1:3] == ["-m", "pip"]:
    sys.addaudithook(_refuse_programs)
    _require_pace(float(os.environ["RELKIT_PACE_SECONDS"]), int(os.environ["RELKIT_PACE_BYTES"]))
