"""Whether the workflow that built a release had its actions pinned at that time."""

from collections.abc import Sequence
from pathlib import Path

from relkit.config.load import load_settings
from relkit.config.pins import PinPolicy
from relkit.model.report import Report, Result, Status
from relkit.provenance.key_bundle import Sealed
from relkit.verify.judge import Verdict
from relkit.verify.request import Request
from relkit.verify.trust.policy import Trust


def check_source(
    sealed: Sequence[Sealed], accepted: Sequence[Verdict], trust: Trust, request: Request, *, is_genuine: bool
) -> Report:
    source = request.source or (request.tag.repository if request.tag and request.online else None)
    if source is None:
        fetch = ", or --online" if request.tag else ""
        return Report(not_asked=(f"the pins of the workflow that built it: pass --source CLONE{fetch}",))
    certificates = [each.certificate for each in accepted if each.certificate]
    builds: list[tuple[str, str | None]] = [(each.commit, each.workflow or None) for each in certificates]
    builds = builds or [(each.commit, None) for each in sealed]
    if not (is_genuine and builds and all(commit for commit, _ in builds)):
        detail = "no trusted signature names the commit that was built"
        return Report((Result("pin", Status.UNCHECKED, "the workflows", detail),))
    from relkit.pins.attested import check_at_commit

    # The exceptions are those of whoever asks, never those at the commit under check.
    policy = load_settings(request.source or Path()).pins if request.source or trust.project else PinPolicy()
    reports = (
        check_at_commit(source, commit, workflow, policy, online=request.online)
        for commit, workflow in dict.fromkeys(builds)
    )
    return sum(reports, Report())
