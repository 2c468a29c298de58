"""`relkit audit` beside osv-scanner, both offline, on the eight shared lockfiles that osv-scanner reads."""

import json
import shutil
from pathlib import Path

from benchmarks.measure import CHECKOUT, RELKIT, Figure, growth, median_seconds, program, run, speed_up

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
    scan += ["--no-call-analysis=all", *(f"--lockfile={lock}" for lock in locks)]

    def ours(cache: Path) -> None:
        report = json.loads(run([*audit, *locks], env={"RELKIT_CACHE_DIR": str(cache)}, codes=FOUND))
        _require(sum("ids" in result for result in report["results"]), matches, "relkit")

    def first_time() -> None:
        shutil.rmtree(scratch / "empty-cache", ignore_errors=True)
        ours(scratch / "empty-cache")

    def peer() -> None:
        env = {"OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": str(scratch)}
        files = json.loads(run(scan, cwd=scratch, env=env, codes=FOUND))["results"]
        found = sum(len(package["vulnerabilities"]) for file in files for package in file["packages"])
        _require(found, matches, "osv-scanner")

    indexed, cold, theirs = median_seconds(lambda: ours(scratch / "cache"), first_time, peer)
    usual, tenfold = (_copies(locks, scratch / f"times-{times}", times) for times in (1, 10))
    one, ten = (_one_lock(scratch / f"packages-{count}", count) for count in (2_000, 20_000))
    return [
        speed_up("Audit eight lockfiles, database indexed", indexed, "osv-scanner", theirs, at_least=2),
        speed_up("Audit eight lockfiles, the first time", cold, "osv-scanner", theirs, at_least=1),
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
