"""Checks pinned actions against their repositories, and follows what they use in turn."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from relkit.model.report import Result, Status
from relkit.pins.judge import Exceptions, Verdict, excuse, judge
from relkit.pins.references import Action, Reference
from relkit.pins.remote import Server, scratch_folder
from relkit.pins.survey import Finding
from relkit.pins.upstream import Upstream, inspect, judge_comment

# GitHub nests workflows ten deep, and composite actions ten deep in those.
CHAIN_LIMIT = 20
FOLLOWED_LIMIT = 2000

_NOT_FOLLOWED = Upstream(
    Verdict(
        Status.UNCHECKED,
        f"not followed: past the limit of {CHAIN_LIMIT} links in a chain, or {FOLLOWED_LIMIT:,} actions",
    )
)


def check_online(findings: Sequence[Finding], exceptions: Exceptions, prefix: str) -> Iterator[Result]:
    """The findings as results, with the online verdicts in place of those on pinned actions."""
    with scratch_folder() as scratch:
        upstreams = _explore(Server(scratch), _pinned(finding.reference for finding in findings))
    for finding in findings:
        if not (finding.reference and (action := _pinned_action(finding.reference))):
            yield finding.as_result(prefix)
            continue
        upstream = upstreams.get(action, _NOT_FOLLOWED)
        verdict = _excuse_origin(upstream.origin, exceptions, finding.file, finding.reference)
        if upstream.refs and finding.comment:
            verdict = _with_comment(verdict, judge_comment(finding.comment, action, upstream.refs))
        result = replace(finding, verdict=verdict).as_result(prefix)
        yield result
        for subject, nested in _in_turn(finding.reference, action, upstreams, exceptions, finding.file):
            yield replace(result, subject=subject, status=nested.status, detail=nested.detail)


def _explore(server: Server, actions: list[Action]) -> dict[Action, Upstream]:
    upstreams: dict[Action, Upstream] = {}
    for _ in range(CHAIN_LIMIT):
        new = [action for action in dict.fromkeys(actions) if action not in upstreams]
        level = server.ask(inspect, new[: FOLLOWED_LIMIT - len(upstreams)])
        upstreams |= level
        actions = _pinned(reference for upstream in level.values() for reference in upstream.references)
    return upstreams


def _in_turn(
    start: Reference, action: Action, upstreams: Mapping[Action, Upstream], exceptions: Exceptions, file: str
) -> Iterator[tuple[str, Verdict]]:
    """All that an action leads to, each by its shortest chain."""
    pending = deque([(start, action, "")])
    seen = {action}
    while pending:
        caller, action, chain = pending.popleft()
        upstream = upstreams.get(action, _NOT_FOLLOWED)
        if upstream.unread:
            yield caller.text, _via(excuse(upstream.unread, exceptions, file, caller), chain, caller)
        for reference in upstream.references:
            link = f"{chain}{caller.text} ({upstream.file}:{reference.place.line}) -> "
            if called := _pinned_action(reference):
                if called in seen:
                    continue
                seen.add(called)
                pending.append((reference, called, link))
                verdict = _excuse_origin(
                    upstreams.get(called, _NOT_FOLLOWED).origin, exceptions, file, reference
                )
            else:
                verdict = excuse(judge(reference), exceptions, file, reference)
            yield reference.text, _via(verdict, link, reference)


def _via(verdict: Verdict, chain: str, reference: Reference) -> Verdict:
    if not chain:
        return verdict
    fix = "use a release that mends it, or add an exception to [pins]" if verdict.fix else ""
    return Verdict(verdict.status, f"{verdict.finding}, in the chain {chain}{reference.text}", fix)


def _excuse_origin(origin: Verdict, exceptions: Exceptions, file: str, reference: Reference) -> Verdict:
    """An exception allows a repository that cannot be asked, never a commit that is not its own."""
    return origin if origin.status is Status.FAIL else excuse(origin, exceptions, file, reference)


def _with_comment(origin: Verdict, comment: Verdict | None) -> Verdict:
    return comment._replace(finding=f"{origin.finding}; {comment.finding}") if comment else origin


def _pinned_action(reference: Reference) -> Action | None:
    target = reference.target
    return target if isinstance(target, Action) and target.is_pinned else None


def _pinned(references: Iterable[Reference | None]) -> list[Action]:
    return [action for reference in references if reference and (action := _pinned_action(reference))]
