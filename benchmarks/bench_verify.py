"""One file and a twelve-file release, checked offline by relkit and by gh, which takes one file a run."""

import json
import random
from importlib import import_module
from pathlib import Path

from benchmarks.measure import RELKIT, Figure, cost, growth, median_seconds, program, run, speed_up

FILES = 12
_TARGETS = ["linux-x64", "linux-arm64", "macos-x64", "macos-arm64", "windows-x64"]
_BINARY_BYTES = 12_000_000
_ASSETS = 500
_BUNDLE = "provenance.sigstore.json"


def measure(scratch: Path) -> list[Figure]:
    # The stand-ins that the tests use; they carry no type annotations.
    loopback, projects = import_module("tests.support.sigstore"), import_module("tests.support.projects")

    with loopback.Sigstore(scratch / "sigstore") as sigstore:

        def seal(name: str, build: dict[str, object], files: dict[str, bytes]) -> Path:
            trust = {"workflow": ".github/workflows/release.yml", "keys": None}
            # GitHub would not take thousands of files.
            hosting = {"url": "https://downloads.example/{tag}"}
            project = projects.make_project(scratch / name, build=build, trust=trust, release=hosting)
            for path, data in files.items():
                (project.root / path).parent.mkdir(parents=True, exist_ok=True)
                (project.root / path).write_bytes(data)
            run(
                [RELKIT, "build"],
                cwd=project.root,
                env=sigstore.job(ref="refs/tags/v1.0.0", commit=project.commit),
            )
            return Path(project.release)

        padding = random.Random(0).randbytes(_BINARY_BYTES)
        header_for = import_module("tests.support.binaries").executable_for
        prebuilt = {"targets": _TARGETS, "command": None, "binaries": ["out/{target}/hello{exe}"]}
        twelve = seal(
            "twelve",
            {**prebuilt},
            {
                f"out/{target}/hello{'.exe' * target.startswith('windows')}": header_for(target) + padding
                for target in _TARGETS
            },
        )
        usual, tenfold = (
            seal(str(count), {"assets": ["out/*.whl"]}, {f"out/{n}.whl": b"%d" % n for n in range(count)})
            for count in (_ASSETS, 10 * _ASSETS)
        )

    root = sigstore.trusted_root
    ours = [RELKIT, "verify", "--repo", "acme/hello", "--trusted-root", root, "--offline"]
    gh = [program("gh"), "attestation", "verify", "--repo", "acme/hello", "--custom-trusted-root", root]
    results = json.loads(run([*ours, twelve, "--format", "json"]))["results"]
    files = [result["subject"] for result in results if result["check"] == "checksum"]
    if len(files) != FILES:
        raise SystemExit(f"the release has {len(files)} files, not {FILES}")
    relkit_time, gh_time = median_seconds(
        lambda: run([*ours, twelve]),
        lambda: [run([*gh, "--bundle", twelve / _BUNDLE, twelve / name]) for name in files],
    )
    one = twelve / "hello-linux-x64.tar.gz"
    relkit_time_for_one, gh_time_for_one = median_seconds(
        lambda: run([*ours, one]), lambda: run([*gh, "--bundle", twelve / _BUNDLE, one]), rounds=9
    )
    return [
        cost("Verify one keyless file", relkit_time_for_one, "gh", gh_time_for_one, at_most=4),
        speed_up(f"Verify a keyless release of {FILES} files, 60 MB", relkit_time, "gh", gh_time, at_least=2),
        growth(f"verify, {10 * _ASSETS:,} files", [*ours, usual], [*ours, tenfold]),
    ]
