"""What a run of checks found. Only `Report.exit_code` decides whether it passed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from relkit.system.errors import RelkitError

Facts = Mapping[str, Mapping[str, str | tuple[str, ...]]]


class Status(StrEnum):
    """How one check ended. UNCHECKED means that it could not run, which is never a pass."""

    PASS = "pass"
    FAIL = "fail"
    UNCHECKED = "unchecked"
    IGNORED = "ignored"
    WARN = "warn"


@dataclass(frozen=True)
class Result:
    """What one check found about one subject."""

    check: str
    status: Status
    subject: str
    detail: str
    file: str | None = None
    line: int | None = None
    ids: tuple[str, ...] = ()
    title: str | None = None
    """An advisory's own summary."""
    score: float | None = None
    """An advisory's severity from 0 to 10: its CVSS score, or the lowest that its rating stands for."""
    group: str | None = None
    """Warnings about one subject that share this text are one row for a person, with their count."""


@dataclass(frozen=True)
class ReleaseSummary:
    """A few lines about one verified thing, which a person reads in place of the facts."""

    subject: str
    signers: tuple[str, ...] = ()
    """Who built, published or signed it. Only what passed has any."""
    details: tuple[str, ...] = ()


@dataclass(frozen=True)
class Report:
    """The results of a run, with what it left out and what it relied on."""

    results: tuple[Result, ...] = ()
    not_asked: tuple[str, ...] = ()
    """What this run was not asked to check, each with the way to ask for it."""
    facts: Facts = field(default_factory=dict)
    """Labelled values by topic, such as `trust` or `built_by`."""
    summaries: tuple[ReleaseSummary, ...] = ()

    def __add__(self, other: "Report") -> "Report":
        return Report(
            self.results + other.results,
            tuple(dict.fromkeys(self.not_asked + other.not_asked)),
            {**self.facts, **other.facts},
            self.summaries + other.summaries,
        )

    def count(self, status: Status) -> int:
        """Count the results that have this status."""
        return sum(result.status is status for result in self.results)

    @property
    def exit_code(self) -> int:
        """Return 1 if anything failed, else 3 if anything is unchecked or nothing was checked, else 0."""
        if self.count(Status.FAIL):
            return 1
        if self.count(Status.UNCHECKED) or not self.results:
            return 3
        return 0

    @property
    def ok(self) -> bool:
        """Tell whether everything was checked, and passed."""
        return self.exit_code == 0

    def require_ok(self, refusal: str) -> None:
        """Stop a command that may go on only after these checks, with the results that stopped it."""
        if not self.ok:
            raise ReportError(refusal, self)


class ReportError(RelkitError):
    """A command stopped because a report that it depends on is not OK."""

    def __init__(self, refusal: str, report: Report) -> None:
        causes = [
            f"  {result.status} {result.check} {result.subject}: {result.detail}"
            for result in report.results
            if result.status in (Status.FAIL, Status.UNCHECKED)
        ]
        super().__init__("\n".join([refusal, *(causes or ["  there was nothing to check"])]))
        self.exit_code = report.exit_code
