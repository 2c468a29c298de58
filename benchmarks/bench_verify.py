"""One file and a twelve-file release, checked offline by relkit and by gh, which takes one file a run."""

import json
import random
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from benchmarks.measure import RELKIT, Figure, cost, growth, median_seconds, program, run, speed_up

FILES = 12
_TARGETS = ["linux-x64", "linux-arm64", "macos-x64", "macos-arm64", "windows-x64"]
_BINARY_BYTES = 12_000_000
_ASSETS = 500


@dataclass(frozen=True)
class _Release:
    folder: Path
    trusted_root: Path

    def relkit_command(self, name: str = "") -> list[str | Path]:
        trust: list[str | Path] = ["--repo", "acme/hello", "--trusted-root", self.trusted_root]
        return [RELKIT, "verify", *trust, "--offline", self.folder / name]

    def gh_command(self, name: str) -> list[str | Path]:
        trust: list[str | Path] = ["--repo", "acme/hello", "--custom-trusted-root", self.trusted_root]
        bundle = self.folder / "provenance.sigstore.json"
        return [program("gh"), "attestation", "verify", *trust, "--bundle", bundle, self.folder / name]


def measure(scratch: Path) -> list[Figure]:
    padding = random.Random(0).randbytes(_BINARY_BYTES)
    header_for = import_module("tests.support.binaries").executable_for
    prebuilt = {"targets": _TARGETS, "command": None, "binaries": ["out/{target}/hello{exe}"]}
    binaries = {
        f"out/{target}/hello{'.exe' * target.startswith('windows')}": header_for(target) + padding
        for target in _TARGETS
    }
    twelve = _seal(scratch / "twelve", {**prebuilt}, binaries)
    in_rekor_v2 = _seal(scratch / "rekor-v2", {**prebuilt}, binaries, rekor=2)
    usual, tenfold = (
        _seal(
            scratch / str(count), {"assets": ["out/*.whl"]}, {f"out/{n}.whl": b"%d" % n for n in range(count)}
        )
        for count in (_ASSETS, 10 * _ASSETS)
    )

    results = json.loads(run([*twelve.relkit_command(), "--format", "json"]))["results"]
    files = [result["subject"] for result in results if result["check"] == "checksum"]
    if len(files) != FILES:
        raise SystemExit(f"the release has {len(files)} files, not {FILES}")
    ours, theirs = twelve.relkit_command(), [twelve.gh_command(name) for name in files]
    relkit_time, gh_time = median_seconds(lambda: run(ours), lambda: [run(command) for command in theirs])
    return [
        speed_up(f"Verify a keyless release of {FILES} files, 60 MB", relkit_time, "gh", gh_time, at_least=2),
        _one_file("Verify one keyless file", twelve, at_most=4),
        _one_file("The same, logged in Rekor v2", in_rekor_v2, at_most=None),
        growth(f"verify, {10 * _ASSETS:,} files", usual.relkit_command(), tenfold.relkit_command()),
    ]


def _one_file(what: str, release: _Release, *, at_most: float | None) -> Figure:
    name = "hello-linux-x64.tar.gz"
    ours, theirs = release.relkit_command(name), release.gh_command(name)
    relkit_time, gh_time = median_seconds(lambda: run(ours), lambda: run(theirs), rounds=9)
    return cost(what, relkit_time, "gh", gh_time, at_most=at_most)


def _seal(folder: Path, build: dict[str, object], files: dict[str, bytes], *, rekor: int = 1) -> _Release:
    """Build a keyless release against a Sigstore on loopback."""
    # The stand-ins that the tests use; they carry no type annotations.
    loopback, projects = import_module("tests.support.sigstore"), import_module("tests.support.projects")

    trust = {"workflow": ".github/workflows/release.yml", "keys": None}
    # GitHub would not take thousands of files.
    hosting = {"url": "https://downloads.example/{tag}"}
    project = projects.make_project(folder, build=build, trust=trust, release=hosting)
    for path, data in files.items():
        (project.root / path).parent.mkdir(parents=True, exist_ok=True)
        (project.root / path).write_bytes(data)
    with loopback.Sigstore(folder / "sigstore", rekor=rekor) as sigstore:
        job = sigstore.job(ref="refs/tags/v1.0.0", commit=project.commit)
        run([RELKIT, "build"], cwd=project.root, env=job)
    return _Release(Path(project.release), sigstore.trusted_root)
