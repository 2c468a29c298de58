"""Turns the verdicts on one file's packages into results, under the base's policy too for new packages."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from relkit.audit.base import DependencyChanges
from relkit.audit.checks import PackageCheck, PackageVerdict
from relkit.audit.checks.hygiene import WildcardCheck
from relkit.audit.policy import Judged, PolicyJudge
from relkit.dependencies.dependency import Inventory, Package
from relkit.dependencies.graph import walk
from relkit.model.report import Result, Status
from relkit.system.files import absolute

_MILDEST_FIRST = (Status.PASS, Status.IGNORED, Status.WARN, Status.UNCHECKED, Status.FAIL)
_MOST_NAMED = 5
_LONGEST_PATH = 12


class InventoryJudgement:
    """The judgement of one file or environment."""

    def __init__(self, inventory: Inventory, judge: PolicyJudge, changes: DependencyChanges | None) -> None:
        self._inventory = inventory
        self._changes = changes
        # A policy that excludes the file has no say in it.
        path = absolute(Path(inventory.file))
        self._own_judge: PolicyJudge | None = None
        self._base_judge: PolicyJudge | None = None
        if not judge.policy.exclusion_of(path):
            self._own_judge = judge
        if changes and not changes.base.policy.exclusion_of(path):
            self._base_judge = PolicyJudge(changes.base.policy)

    def results(self, checks: Sequence[PackageCheck]) -> Iterator[Result]:
        """Run each check on each package. Passes are counted, and all else is named."""
        for check in checks:
            packages = self._inventory.packages
            if isinstance(check, WildcardCheck):
                packages = self._inventory.requirements
            total = _count(sum(package.name is not None for package in packages))
            judged = self._judge(check, packages)
            passed = Counter(verdict.detail for _, verdict in judged if verdict.status is Status.PASS)
            for quality, count in passed.items():
                yield self._about_file(check, Status.PASS, f"{count} of {total} with {quality}")
            yield from self._findings(check, [pair for pair in judged if pair[1].status is not Status.PASS])

    def _judge(self, check: PackageCheck, packages: Sequence[Package]) -> Judged:
        if changes := self._changes:
            return [
                (package, verdict)
                for package in packages
                for verdict in self._verdicts_in_a_change(check, package, changes)
            ]
        if self._own_judge:
            return self._own_judge.verdicts(check, packages)
        return []

    def _verdicts_in_a_change(
        self, check: PackageCheck, package: Package, changes: DependencyChanges
    ) -> list[PackageVerdict]:
        own = []
        if self._own_judge:
            own = [verdict for _, verdict in self._own_judge.verdicts(check, [package])]
        base_name = changes.base.name
        if changes.was_there(package):
            return [_as_old_finding(verdict, base_name) for verdict in own]
        if self._base_judge is None:
            return own
        objections = [
            replace(verdict, detail=f"{verdict.detail}; by the policy of {base_name}")
            for _, verdict in self._base_judge.verdicts(check, [package])
            if verdict.status is not Status.PASS
        ]
        return _stricter(own, objections)

    def _findings(self, check: PackageCheck, judged: Judged) -> Iterator[Result]:
        # What left many packages unchecked, such as an outage, is said once.
        alike: dict[PackageVerdict, list[Package]] = defaultdict(list)
        for package, verdict in judged:
            if verdict.status is Status.UNCHECKED and not verdict.ids:
                alike[verdict].append(package)
        common = {verdict: packages for verdict, packages in alike.items() if len(packages) > _MOST_NAMED}
        for verdict, packages in common.items():
            names = ", ".join(_short(package.subject) for package in packages[:_MOST_NAMED])
            detail = f"{_count(len(packages))} ({names}, ...): {verdict.detail}"
            yield self._about_file(check, verdict.status, detail)

        for package, verdict in judged:
            if verdict not in common:
                detail = "; ".join(filter(None, (verdict.detail, *self._context(package))))
                yield Result(
                    check.name,
                    verdict.status,
                    package.subject,
                    detail,
                    package.file,
                    package.line,
                    verdict.ids,
                    title=verdict.title,
                    score=verdict.score,
                    group=verdict.group,
                )

    def _about_file(self, check: PackageCheck, status: Status, detail: str) -> Result:
        return Result(check.name, status, self._inventory.file, detail, self._inventory.file)

    def _context(self, package: Package) -> Iterator[str]:
        if package.development:
            yield "for development"
        if package.subject in self._inventory.direct:
            yield "a direct dependency"
        elif path := self._path_to(package.subject):
            yield f"through {' > '.join(map(_short, path))}"

    def _path_to(self, subject: str) -> list[str]:
        """Return the packages that lead from a direct dependency to this one, if the graph tells."""
        # A path that ships says more than a shorter one through a development dependency.
        previous = self._routes_from_members
        if subject not in previous:
            previous = self._routes_from_direct
        if subject not in previous:
            return []
        path = [subject]
        while (step := previous[path[0]]) and step not in self._inventory.members:
            if len(path) == _LONGEST_PATH:
                return ["...", *path]
            path.insert(0, step)
        return path

    @cached_property
    def _routes_from_members(self) -> dict[str, str | None]:
        return walk(self._inventory.graph, self._inventory.members)

    @cached_property
    def _routes_from_direct(self) -> dict[str, str | None]:
        return walk(self._inventory.graph, self._inventory.direct)


def _as_old_finding(verdict: PackageVerdict, base_name: str) -> PackageVerdict:
    if verdict.status is not Status.FAIL:
        return verdict
    return replace(verdict, status=Status.WARN, detail=f"{verdict.detail}; already in {base_name}")


def _stricter(own: list[PackageVerdict], objections: list[PackageVerdict]) -> list[PackageVerdict]:
    """Keep, for each advisory and for the package itself, the verdicts of the policy that is harder on it."""
    if not objections:
        return own
    kept: list[PackageVerdict] = []
    for ids in dict.fromkeys(verdict.ids for verdict in own + objections):
        ours = [verdict for verdict in own if verdict.ids == ids]
        theirs = [verdict for verdict in objections if verdict.ids == ids]
        kept += max(ours, theirs, key=_harshness)
    return [verdict for verdict in kept if verdict.status is not Status.PASS]


def _harshness(verdicts: list[PackageVerdict]) -> int:
    return max((_MILDEST_FIRST.index(verdict.status) for verdict in verdicts), default=-1)


def _short(subject: str) -> str:
    if subject.startswith("pkg:"):
        return unquote(subject.partition("/")[2])
    return subject


def _count(packages: int) -> str:
    if packages == 1:
        return "1 package"
    return f"{packages} packages"
