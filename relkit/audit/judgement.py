"""Judges an inventory's packages, under the base's policy too where a change brings them in."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from relkit.audit.base import Change
from relkit.audit.checks.check import Check, Verdict
from relkit.audit.waivers import Judge
from relkit.dependencies.dependency import Inventory, Package, walk
from relkit.model.report import Result, Status
from relkit.system.files import absolute

_MILDEST_FIRST = (Status.PASS, Status.IGNORED, Status.WARN, Status.UNCHECKED, Status.FAIL)
_MOST_NAMED = 5
_LONGEST_PATH = 12


@dataclass(frozen=True)
class Judgement:
    inventory: Inventory
    judge: Judge
    change: Change | None

    def results(self, checks: Sequence[Check]) -> Iterator[Result]:
        for check in checks:
            judged = [
                (each, verdict) for each in self.inventory.packages for verdict in self._verdicts(check, each)
            ]
            passed = Counter(verdict.detail for _, verdict in judged if verdict.status is Status.PASS)
            for quality, count in passed.items():
                yield self._about_file(
                    check, Status.PASS, f"{count} of {_packages(self._size)} with {quality}"
                )
            yield from self._findings(check, [pair for pair in judged if pair[1].status is not Status.PASS])

    def _verdicts(self, check: Check, package: Package) -> list[Verdict]:
        own = self.judge.verdicts(check, package) if self._own_policy_applies else []
        if self.change is None:
            return own
        base = self.change.base
        if self.change.was_there(package):
            return [_already_there(each, base.name) if each.status is Status.FAIL else each for each in own]
        theirs = Judge(base.policy).verdicts(check, package) if self._base_policy_applies else []
        noted = [replace(each, detail=f"{each.detail}; by the policy of {base.name}") for each in theirs]
        return _stricter(own, [each for each in noted if each.status is not Status.PASS])

    def _findings(self, check: Check, judged: list[tuple[Package, Verdict]]) -> Iterator[Result]:
        """What left many packages unchecked, such as an outage, is said once."""
        alike: dict[Verdict, list[Package]] = defaultdict(list)
        for package, verdict in judged:
            if verdict.status is Status.UNCHECKED and not verdict.ids:
                alike[verdict].append(package)
        many = {verdict: packages for verdict, packages in alike.items() if len(packages) > _MOST_NAMED}
        for verdict, packages in many.items():
            names = ", ".join(_short(each.subject) for each in packages[:_MOST_NAMED])
            yield self._about_file(
                check, verdict.status, f"{_packages(len(packages))} ({names}, ...): {verdict.detail}"
            )
        for package, verdict in judged:
            if verdict not in many:
                detail = "; ".join(filter(None, (verdict.detail, *self._context(package))))
                yield Result(
                    check.name,
                    verdict.status,
                    package.subject,
                    detail,
                    package.file,
                    package.line,
                    verdict.ids,
                )

    def _about_file(self, check: Check, status: Status, detail: str) -> Result:
        return Result(check.name, status, self.inventory.file, detail, self.inventory.file)

    def _context(self, package: Package) -> Iterator[str]:
        if package.development:
            yield "for development"
        if package.subject in self.inventory.direct:
            yield "a direct dependency"
        elif previous := next((steps for steps in self._routes if package.subject in steps), None):
            path = [package.subject]
            while (
                (step := previous[path[-1]])
                and step not in self.inventory.members
                and len(path) < _LONGEST_PATH
            ):
                path.append(step)
            start = "... > " if step and step not in self.inventory.members else ""
            yield f"through {start}{' > '.join(map(_short, reversed(path)))}"

    @cached_property
    def _routes(self) -> list[dict[str, str | None]]:
        """A path that ships says more than a shorter one through a development dependency."""
        return [
            walk(self.inventory.graph, starts) for starts in (self.inventory.members, self.inventory.direct)
        ]

    @cached_property
    def _size(self) -> int:
        return sum(each.name is not None for each in self.inventory.packages)

    @cached_property
    def _own_policy_applies(self) -> bool:
        return not self.judge.policy.exclusion_of(absolute(Path(self.inventory.file)))

    @cached_property
    def _base_policy_applies(self) -> bool:
        return not (self.change and self.change.base.policy.exclusion_of(absolute(Path(self.inventory.file))))


def _already_there(verdict: Verdict, base: str) -> Verdict:
    return replace(verdict, status=Status.WARN, detail=f"{verdict.detail}; already in {base}")


def _stricter(own: list[Verdict], theirs: list[Verdict]) -> list[Verdict]:
    """For each advisory, and for the package itself, the verdicts of the policy that is harder on it."""
    if not theirs:
        return own
    kept: list[Verdict] = []
    for ids in dict.fromkeys(each.ids for each in own + theirs):
        sides = ([each for each in side if each.ids == ids] for side in (own, theirs))
        kept += max(sides, key=lambda side: max((_MILDEST_FIRST.index(e.status) for e in side), default=-1))
    return [each for each in kept if each.status is not Status.PASS]


def _short(subject: str) -> str:
    return unquote(subject.partition("/")[2]) if subject.startswith("pkg:") else subject


def _packages(count: int) -> str:
    return f"{count} package" if count == 1 else f"{count} packages"
