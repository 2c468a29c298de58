"""Outside programs and data: a test without them is skipped by name, but fails in CI."""

import os
import shutil
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
NODE_MODULES = CHECKOUT / ".tools/node/node_modules"


def program(name):
    """The full path of a program, from PATH or from where scripts/test installs it."""
    installed = [Path(sys.executable).parent, CHECKOUT / ".tools/bin", NODE_MODULES / ".bin"]
    search = os.pathsep.join([os.environ["PATH"], *map(str, installed)])
    return shutil.which(name, path=search) or missing(f"the program {name}")


def shared_data(name):
    path = CHECKOUT.parent / "shared" / "data" / name
    return path if path.exists() else missing(f"the test data {name}")


def missing(what):
    if os.environ.get("CI") == "true":
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")
