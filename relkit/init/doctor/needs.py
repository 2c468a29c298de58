"""The environments and secrets that the generated workflows need."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from relkit.services.github.settings import RefRule
from relkit.workflows.pipeline import Pipeline

KEY = "RELKIT_KEY"
CHANNELS_TOKEN = "RELKIT_CHANNELS_TOKEN"
TAG_TOKEN = "RELKIT_TAG_TOKEN"


@dataclass
class JobPlace:
    """Where jobs run and find their secrets: an environment or, without a name, the repository itself."""

    environment: str | None
    refs: list[RefRule] = field(default_factory=list)
    """The branches and tags that those jobs run on."""
    secrets: dict[str, str] = field(default_factory=dict)
    """What each secret should hold, by its name."""
    needs_approval: bool = False


def needed_places(pipeline: Pipeline, default_branch: str, *, has_private_channels: bool) -> list[JobPlace]:
    """List the places, each once, starting with that of the job that signs."""
    config = pipeline.config
    on_default_branch = RefRule(type="branch", name=default_branch)
    on_release = RefRule(type="tag", name=pipeline.tag_filter)
    if config.ci.branch:
        on_release = RefRule(type="branch", name=config.ci.branch)
    places: dict[str, JobPlace] = {}

    def need(environment: str | None, refs: Iterable[RefRule], secrets: dict[str, str]) -> JobPlace:
        place = places.setdefault((environment or "").lower(), JobPlace(environment))
        place.refs = list(dict.fromkeys([*place.refs, *refs]))
        place.secrets |= secrets
        return place

    signing = need(pipeline.release_environment, [on_release], {})
    if config.trust.keys:
        signing.secrets[KEY] = f"the private half of {config.trust.keys[0]}"
    if has_private_channels:
        signing.secrets |= _channel_secrets(pipeline)

    for job in pipeline.codesign_jobs:
        held = f"what codesign.{job.system} expects"
        need(job.environment, [on_release], dict.fromkeys(job.passed_secrets, held))

    tokens = _channel_secrets(pipeline) | _store_secrets(pipeline)
    if tokens or pipeline.token_environment:
        need(pipeline.token_environment, [on_release, on_default_branch], tokens)
    for environment in config.ci.approvals.values():
        approving = need(environment, [on_release, on_default_branch], {})
        approving.needs_approval = True
        if not pipeline.approves_apart:
            approving.secrets |= tokens

    if config.ci.nightly:
        need(pipeline.nightly_environment, [on_default_branch], {})
    return list(places.values())


def optional_store_secrets(pipeline: Pipeline) -> dict[str, str]:
    """Return the secrets that a trusted publisher can stand in for, each with its store's name."""
    packages, optional = pipeline.config.packages, {}
    if packages.npm and not packages.npm.registry:
        optional["RELKIT_NPM_TOKEN"] = "npm"
    if packages.pypi:
        optional["RELKIT_PYPI_TOKEN"] = "PyPI"
    return optional


def _store_secrets(pipeline: Pipeline) -> dict[str, str]:
    optional = optional_store_secrets(pipeline)
    return {name: "your login at that registry" for name in pipeline.store_secrets if name not in optional}


def _channel_secrets(pipeline: Pipeline) -> dict[str, str]:
    channels = pipeline.config.channels
    if channels is None:
        return {}
    separate = [store.repository for store in (channels.homebrew, channels.scoop) if store]
    page = f"{pipeline.config.project.home.server}/settings/personal-access-tokens/new"
    repositories = " and ".join([channels.repository, *separate])
    return {CHANNELS_TOKEN: f"a token that may push to {repositories} alone ({page}, Contents: write)"}
