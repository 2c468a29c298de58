import re
import shlex

import pytest

from tests.support.commands import relkit, run
from tests.support.needs import program
from tests.support.publishing import files_of, open_world
from tests.support.repositories import commit, write_files
from tests.support.sigstore import Sigstore

WORKFLOW = ".github/workflows/release.yml"


def workflow(ref):
    return {
        WORKFLOW: f"on: push\njobs:\n  a:\n    runs-on: x\n    steps:\n      - uses: actions/checkout@{ref}\n"
    }


PINNED = workflow("3d3c42e5aac5ba805825da76410c181273ba90b1")


@pytest.fixture
def keyless(tmp_path, monkeypatch):
    """A world, and a function that builds 1.0.0 of its last commit in an Actions job."""
    tables = {"trust": {"workflow": WORKFLOW}, "files": PINNED}
    with Sigstore(tmp_path / "sigstore") as sigstore, open_world(tmp_path, lambda _urls: tables) as world:
        monkeypatch.setenv("RELKIT_SIGSTORE_CONFIG", str(sigstore.config))

        def build():
            job = sigstore.job(ref="refs/tags/v1.0.0", commit=world.project.commit, server=world.github.url)
            return files_of(world.project.build(env=job))

        yield world, build


def test_the_pins_at_the_attested_commit_decide_and_not_the_work_trees(keyless):
    world, build = keyless
    commit(world.project.root, workflow("v4"))
    build()
    write_files(world.project.root, PINNED)
    assert "actions/checkout@v4" in world.relkit("publish").exits(1).stderr
    assert world.writes() == []


def test_a_second_run_keeps_the_first_provenance_and_the_notes_commands_verify_it(keyless, tmp_path):
    world, build = keyless
    first = build()
    world.relkit("publish", "--no-promote").exits(0)
    assert build()["provenance.sigstore.json"] != first["provenance.sigstore.json"]
    world.relkit("publish").exits(0)
    assert world.github.latest.files == first

    downloads = tmp_path / "downloads"
    write_files(downloads, first | {"relkit.pub": world.project.public_key.read_bytes()})
    notes = world.github.latest.body.partition("## Verify")[2]
    with_relkit, *with_tools = map(
        shlex.split, "".join(re.findall(r"(?s)```sh\n(.*?)```", notes)).splitlines()
    )
    relkit(*with_relkit[1:], cwd=tmp_path, env=world.github.env).exits(0)
    assert [tool for tool, *_ in with_tools] == ["openssl", "sha256sum"]
    for tool, *arguments in with_tools:
        run(program(tool), *arguments, cwd=downloads).exits(0)
