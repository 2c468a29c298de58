"""Judges who may create, move and delete release tags, and adds a ruleset for what is unguarded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from relkit.init.doctor import patterns
from relkit.model.report import Result, Status
from relkit.services.github.settings import RepositorySettings, Ruleset

_VERBS = {"creation": "create", "update": "move", "deletion": "delete"}


@dataclass(frozen=True)
class TagProtection:
    """The rulesets that GitHub has, beside the tags that they should guard."""

    rulesets: Sequence[Ruleset]
    tags: Sequence[str]
    """Patterns, of which the first is that of the release tags."""
    release_makes_tag: bool
    """With ci.branch the release job makes the tag, with a token that can bypass no ruleset."""
    nightly_step: str | None
    """How to give the nightly job a token that may make tags, if it needs one and has none."""

    @property
    def actions(self) -> list[str]:
        """What only maintainers should do to the tags."""
        if self.release_makes_tag:
            return ["update", "deletion"]
        return list(_VERBS)

    def unguarded(self, rulesets: Sequence[Ruleset]) -> list[str]:
        """List the actions that these rulesets leave, on some of the tags, to anyone who can push."""
        return [
            action
            for action in self.actions
            if not all(any(_guards(ruleset, action, tag) for ruleset in rulesets) for tag in self.tags)
        ]


def check_tags(protection: TagProtection, page: str) -> Iterator[Result]:
    """Judge whether the tags are guarded, and whether those who release can still make one."""
    subject = ", ".join(protection.tags)
    readable = [ruleset for ruleset in protection.rulesets if ruleset.bypass_actors is not None]
    if unguarded := protection.unguarded(protection.rulesets):
        remedy = "`relkit doctor --fix` adds a ruleset"
        if protection.nightly_step and "creation" in unguarded:
            remedy = f"{protection.nightly_step}; then {remedy}"
        elif _is_name_taken(protection, unguarded):
            remedy = f"restore the ruleset '{_ruleset_name(protection, unguarded)}' at {page}"
        detail = f"anyone who can push may {_verbs(unguarded)} these tags; {remedy}"
        yield Result("ruleset", Status.FAIL, subject, detail)
    elif protection.unguarded(readable):
        detail = "a ruleset guards these tags, but this token may not see who bypasses it"
        yield Result("ruleset", Status.UNCHECKED, subject, detail)
    else:
        detail = f"only those on a bypass list may {_verbs(protection.actions)} these tags"
        yield Result("ruleset", Status.PASS, subject, detail)

    for ruleset in protection.rulesets:
        if ruleset.restricts("creation") and _stops_a_release(ruleset, protection.tags[0]):
            yield from _check_lockout(protection, ruleset, page)


def _check_lockout(protection: TagProtection, ruleset: Ruleset, page: str) -> Iterator[Result]:
    if protection.release_makes_tag:
        detail = f"keeps the release job from making its tag; turn off 'Restrict creations' at {page}"
        yield Result("ruleset", Status.FAIL, ruleset.name, detail)
        return
    if protection.nightly_step:
        detail = f"keeps the nightly job from making its tag; {protection.nightly_step}"
        yield Result("ruleset", Status.FAIL, ruleset.name, detail)
    if ruleset.current_user_can_bypass is None:
        yield Result("ruleset", Status.UNCHECKED, ruleset.name, "GitHub does not say if you may make a tag")
    elif ruleset.current_user_can_bypass not in ("always", "exempt"):
        detail = f"keeps you from making a release tag; join its bypass list at {page}"
        yield Result("ruleset", Status.FAIL, ruleset.name, detail)


def fix_tags(settings: RepositorySettings, protection: TagProtection) -> Iterator[str]:
    """Add a ruleset for the unguarded actions, and yield the change. No other ruleset is touched."""
    actions = protection.unguarded(protection.rulesets)
    if protection.nightly_step and "creation" in actions:
        actions.remove("creation")
    if not actions or _is_name_taken(protection, actions):
        return
    settings.add_tag_ruleset(_ruleset_name(protection, actions), protection.tags, actions)
    tags = ", ".join(protection.tags)
    yield f"made a ruleset that lets only maintainers and admins {_verbs(actions)} the tags {tags}"


def _guards(ruleset: Ruleset, action: str, tag: str) -> bool:
    if not ruleset.restricts(action) or ruleset.exempts_writers:
        return False
    if any(patterns.may_overlap(excluded, tag) for excluded in _tag_patterns(ruleset.refs.exclude)):
        return False
    return any(patterns.covers(included, tag) for included in _tag_patterns(ruleset.refs.include))


def _stops_a_release(ruleset: Ruleset, release_tags: str) -> bool:
    sample = release_tags.replace("[0-9]*", "1.2.3")

    def names_sample(refs: Sequence[str]) -> bool:
        return any(patterns.matches(pattern, sample) for pattern in _tag_patterns(refs))

    return names_sample(ruleset.refs.include) and not names_sample(ruleset.refs.exclude)


def _tag_patterns(refs: Sequence[str]) -> Iterator[str]:
    for ref in refs:
        if ref == "~ALL":
            yield patterns.EVERY_REF
        elif ref.startswith("refs/tags/"):
            yield ref.removeprefix("refs/tags/")


def _ruleset_name(protection: TagProtection, actions: Sequence[str]) -> str:
    return f"Maintainers {_verbs(actions)} {', '.join(protection.tags)}"


def _is_name_taken(protection: TagProtection, actions: Sequence[str]) -> bool:
    """Tell whether --fix made this ruleset before, and a person has since weakened or disabled it."""
    return any(ruleset.name == _ruleset_name(protection, actions) for ruleset in protection.rulesets)


def _verbs(actions: Sequence[str]) -> str:
    *first, last = (_VERBS[action] for action in actions)
    if not first:
        return last
    return f"{', '.join(first)} or {last}"
