"""`relkit audit` beside osv-scanner, both offline, on the shared lockfiles and on Yarn's and pnpm's."""

import base64
import hashlib
import json
import shutil
from pathlib import Path

from benchmarks.measure import CHECKOUT, RELKIT, Figure, growth, median_seconds, program, run, speed_up
from relkit.dependencies.ecosystems import NPM

DATA = CHECKOUT.parent / "shared" / "data"
FOUND = (1,)


def measure(scratch: Path) -> list[Figure]:
    if not (DATA / "locks").is_dir():
        raise SystemExit(f"the lockfiles and advisories in {DATA} are missing")
    expected = json.loads((DATA / "locks" / "expected.json").read_bytes())
    names = [name for name in expected if not name.endswith("pylock.toml")]
    matches = sum(len(package["ids"]) for name in names for package in expected[name])
    locks = [DATA / "locks" / name for name in names]
    shutil.copytree(DATA / "osv", scratch / "osv-scanner", copy_function=shutil.copyfile)
    audit = [RELKIT, "-C", str(scratch), "audit", "--db=osv-scanner", "--db-max-age=0", "--format=json"]
    scan = [program("osv-scanner"), "scan", "source", "--offline", "--no-resolve", "--format=json"]
    scan += ["--no-call-analysis=all"]

    def ours(files: list[Path], count: int, cache: str = "cache") -> None:
        report = json.loads(
            run([*audit, *files], env={"RELKIT_CACHE_DIR": str(scratch / cache)}, codes=FOUND)
        )
        _require(sum("ids" in result for result in report["results"]), count, "relkit")

    def first_time() -> None:
        shutil.rmtree(scratch / "empty-cache", ignore_errors=True)
        ours(locks, matches, "empty-cache")

    def peer(files: list[Path]) -> int:
        env = {"OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": str(scratch)}
        command = [*scan, *(f"--lockfile={file}" for file in files)]
        results = json.loads(run(command, cwd=scratch, env=env, codes=FOUND))["results"]
        return sum(len(package["vulnerabilities"]) for file in results for package in file["packages"])

    indexed, cold, theirs = median_seconds(
        lambda: ours(locks, matches), first_time, lambda: _require(peer(locks), matches, "osv-scanner")
    )
    node, node_tenfold = (_node_locks(scratch / f"node-{count}", count) for count in (3_000, 30_000))
    node_matches = peer(node)
    policy = scratch / "relkit.toml"

    def with_policy() -> None:
        policy.write_text('[audit]\ndevelopment = "warn"\n')
        ours(node, node_matches)
        policy.unlink()

    node_ours, node_with_policy, node_theirs = median_seconds(
        lambda: ours(node, node_matches), with_policy, lambda: peer(node), rounds=15
    )
    usual, tenfold = (_copies(locks, scratch / f"times-{times}", times) for times in (1, 10))
    one, ten = (_one_lock(scratch / f"packages-{count}", count) for count in (2_000, 20_000))
    return [
        speed_up("Audit eight lockfiles, database indexed", indexed, "osv-scanner", theirs, at_least=2),
        speed_up("Audit eight lockfiles, the first time", cold, "osv-scanner", theirs, at_least=1),
        speed_up(
            "Audit a Yarn and a pnpm lockfile, 3,000 packages each",
            node_ours,
            "osv-scanner",
            node_theirs,
            at_least=2,
        ),
        speed_up(
            "The same, with a `relkit.toml`", node_with_policy, "osv-scanner", node_theirs, at_least=None
        ),
        growth(
            "audit those two with 30,000 packages each", [*audit, *node], [*audit, *node_tenfold], codes=FOUND
        ),
        growth("audit 80 lockfiles", [*audit, usual], [*audit, tenfold], codes=FOUND),
        growth("audit one lockfile of 20,000 packages", [*audit, one], [*audit, ten], codes=FOUND),
    ]


def _require(found: int, expected: int, tool: str) -> None:
    if found != expected:
        raise SystemExit(f"{tool} found {found} matches, not {expected}")


def _copies(locks: list[Path], folder: Path, times: int) -> Path:
    for copy in range(times):
        for lock in locks:
            place = folder / str(copy) / lock.parent.name
            place.mkdir(parents=True)
            shutil.copyfile(lock, place / lock.name)
    return folder


def _one_lock(folder: Path, count: int) -> Path:
    """Distinct packages in a tree, every hundredth with a vulnerable copy of lodash below it."""
    packages: dict[str, object] = {"": {"dependencies": {"p1": "1.0.0"}}}
    for number in range(1, count + 1):
        needs = {f"p{child}": "1.0.0" for child in (2 * number, 2 * number + 1) if child <= count}
        if number % 100 == 0:
            needs["lodash"] = "*"
            packages[f"node_modules/p{number}/node_modules/lodash"] = {"version": f"3.0.{number}"}
        packages[f"node_modules/p{number}"] = {"version": "1.0.0", "dependencies": needs}
    folder.mkdir()
    (folder / "package-lock.json").write_text(
        json.dumps({"lockfileVersion": 3, "packages": packages}, indent=2)
    )
    return folder


def _node_locks(folder: Path, count: int) -> list[Path]:
    """The same tree as a yarn.lock and a pnpm-lock.yaml. Every hundredth package is a vulnerable lodash."""
    names = {number: (f"p{number}", "1.0.0") for number in range(1, count + 1)}
    names |= {number: ("lodash", f"3.0.{number}") for number in range(100, count + 1, 100)}
    yarn, packages, snapshots = ["# yarn lockfile v1\n"], ["packages:\n"], ["snapshots:\n"]
    for number, (name, version) in names.items():
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(str(number).encode()).digest()).decode()
        address = f"{NPM.public_registry}/{name}/-/{name}-{version}.tgz"
        needs = [names[child] for child in (2 * number, 2 * number + 1) if child <= count]
        yarn += [
            f'{name}@^{version}:\n  version "{version}"\n  resolved "{address}"\n  integrity {integrity}'
        ]
        packages += [f"  {name}@{version}:\n    resolution: {{integrity: {integrity}}}\n"]
        if needs:
            yarn += ["  dependencies:", *(f'    {needed} "^{wanted}"' for needed, wanted in needs)]
            snapshots += [f"  {name}@{version}:\n    dependencies:"]
            snapshots += [f"      {needed}: {wanted}" for needed, wanted in needs]
        else:
            snapshots += [f"  {name}@{version}: {{}}"]
        yarn += [""]
    importers = (
        "importers:\n  .:\n    dependencies:\n      p1:\n        specifier: ^1.0.0\n        version: 1.0.0\n"
    )
    folder.mkdir()
    (folder / "package.json").write_text('{"dependencies": {"p1": "^1.0.0"}}')
    (folder / "yarn.lock").write_text("\n".join(yarn))
    (folder / "pnpm-lock.yaml").write_text(
        "\n".join(["lockfileVersion: '9.0'", importers, *packages, *snapshots])
    )
    return [folder / "yarn.lock", folder / "pnpm-lock.yaml"]
