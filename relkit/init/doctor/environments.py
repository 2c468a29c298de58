"""Judges which branches and tags may use an environment, and limits one that is open to all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from relkit.init.doctor import patterns
from relkit.init.doctor.needs import JobPlace
from relkit.model.report import Result, Status
from relkit.services.github.settings import DeploymentEnvironment, RefRule, RepositorySettings

_SAMPLE_VERSIONS = ("0.1.0", "1.2.3", "20.0.10")


@dataclass(frozen=True)
class EnvironmentState:
    """An environment as GitHub has it, beside what its jobs need."""

    name: str
    place: JobPlace
    found: DeploymentEnvironment | None
    rules: Sequence[RefRule]

    @classmethod
    def read(cls, settings: RepositorySettings, name: str, place: JobPlace) -> "EnvironmentState":
        """Ask GitHub. Only the list tells a missing environment from one that the token may not see."""
        found = settings.environments().get(name.lower())
        rules = []
        if found and found.deployment_branch_policy and found.deployment_branch_policy.custom_branch_policies:
            rules = settings.ref_rules(name)
        return cls(name, place, found, rules)

    @property
    def takes_protected_branches(self) -> bool:
        """Whether it admits every protected branch, and so any branch while none is protected."""
        policy = self.found and self.found.deployment_branch_policy
        return bool(policy and policy.protected_branches)

    @property
    def missing_rules(self) -> list[RefRule]:
        """The branches and tags that its jobs run on, but that no rule admits."""
        return [ref for ref in self.place.refs if not any(_admits(rule, ref) for rule in self.rules)]

    @property
    def wider_tags(self) -> list[str]:
        """Its looser spellings of the release tags, such as v*. The tag ruleset has to guard these too."""
        return [
            rule.name
            for rule in self.rules
            for ref in self.place.refs
            if rule.type == "tag"
            and _admits(rule, ref)
            and not patterns.covers(ref.name, rule.name)
            and not rule.name.startswith("*")
        ]

    @property
    def excess_rules(self) -> list[RefRule]:
        """The rules that admit what none of its jobs runs on."""
        allowed = [*self.place.refs, *(RefRule(type="tag", name=name) for name in self.wider_tags)]
        return [
            rule
            for rule in self.rules
            if not any(ref.type == rule.type and patterns.covers(ref.name, rule.name) for ref in allowed)
        ]

    @property
    def is_restricted(self) -> bool:
        """Whether only its jobs' own branches and tags may use it."""
        return bool(self.rules) and not self.excess_rules


def _admits(rule: RefRule, ref: RefRule) -> bool:
    if rule.type != ref.type:
        return False
    names = (ref.name.replace("[0-9]*", version) for version in _SAMPLE_VERSIONS)
    return all(patterns.matches(rule.name, name) for name in names)


def check_environment(state: EnvironmentState, page: str) -> Iterator[Result]:
    """Judge an environment's rules, and its reviewers where it stands for an approval."""
    if problem := _problem_with_refs(state, page):
        yield Result("environment", Status.FAIL, state.name, problem)
    else:
        yield Result("environment", Status.PASS, state.name, f"admits only {_named(state.rules)}")
    if not state.place.needs_approval:
        return
    if state.found and state.found.has_reviewers:
        yield Result("approval", Status.PASS, state.name, "waits for a reviewer")
    else:
        detail = f"asks nobody for approval; choose its required reviewers at {page}"
        yield Result("approval", Status.FAIL, state.name, detail)


def _problem_with_refs(state: EnvironmentState, page: str) -> str | None:
    by_hand = f"under its deployment branches and tags at {page}, select only {_named(state.place.refs)}"
    if state.found is None:
        return "does not exist; `relkit doctor --fix` makes it"
    if state.takes_protected_branches:
        return f"admits whichever branches are protected; {by_hand}"
    if not state.rules and _can_be_limited(state):
        return "is not limited to any branch or tag; `relkit doctor --fix` limits it"
    if not state.rules:
        return f"is not limited to any branch or tag, and has settings that the API could reset; {by_hand}"
    if state.excess_rules:
        return f"also admits {_named(state.excess_rules)}; {by_hand}"
    if state.missing_rules:
        return f"does not admit {_named(state.missing_rules)}; {by_hand}"
    return None


def fix_environment(settings: RepositorySettings, state: EnvironmentState) -> Iterator[str]:
    """Make or limit an environment, and yield each change. Rules that a person chose get no addition."""
    if state.rules:
        if not _was_cut_short(settings, state):
            return
    elif not _can_be_limited(state):
        return
    if state.found is None:
        settings.limit_to_selected_refs(DeploymentEnvironment(name=state.name))
        yield f"made the environment {state.name}"
    elif state.found.deployment_branch_policy is None:
        settings.limit_to_selected_refs(state.found)
        yield f"set the environment {state.name}, which any branch could use, to selected branches and tags"
    for rule in state.missing_rules:
        settings.add_ref_rule(state.name, rule)
        yield f"let the {rule} use the environment {state.name}"


def _can_be_limited(state: EnvironmentState) -> bool:
    if state.found is None:
        return True
    if state.found.deployment_branch_policy is None:
        return state.found.survives_update
    return not state.takes_protected_branches


def _was_cut_short(settings: RepositorySettings, state: EnvironmentState) -> bool:
    """Tell whether it is as --fix leaves it halfway: its first rule, no secret and no other setting."""
    if state.found is None or not state.found.is_bare:
        return False
    is_a_start = list(state.rules) == state.place.refs[: len(state.rules)]
    return is_a_start and bool(state.missing_rules) and not settings.secret_names(state.name)


def _named(rules: Sequence[RefRule]) -> str:
    return " and ".join(f"the {rule}" for rule in rules)
