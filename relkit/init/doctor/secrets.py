"""Judges where secrets are stored, and stores the signing key. GitHub shows only their names."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from relkit.config.load import Workspace
from relkit.init.doctor.needs import KEY, JobPlace, optional_store_secrets
from relkit.init.setup import private_key_path
from relkit.model.report import Result, Status
from relkit.provenance import keys
from relkit.services.github.settings import RepositoryProfile, RepositorySettings
from relkit.system.errors import InputError
from relkit.system.urls import GITHUB
from relkit.workflows.pipeline import Pipeline


@dataclass(frozen=True)
class StoredSecrets:
    """The secrets that a repository's jobs can get."""

    settings: RepositorySettings
    profile: RepositoryProfile

    def held_by(self, environment: str | None) -> set[str]:
        """Return the names in an environment, or with None those that every job can get."""
        if environment is None:
            return self.settings.secret_names(None) | self._of_organization
        if environment.lower() not in self.settings.environments():
            return set()
        return self.settings.secret_names(environment)

    def available_in(self, environment: str | None) -> set[str]:
        """Return the names that a job in an environment can get, wherever they are stored."""
        return self.held_by(environment) | self.held_by(None)

    @cached_property
    def _of_organization(self) -> set[str]:
        if self.profile.owner.type != "Organization":
            return set()
        return self.settings.organization_secret_names()

    def command(self, name: str, environment: str | None) -> str:
        """Return the command with which a person stores a secret."""
        repository = self.settings.api.repository.url.removeprefix(f"{GITHUB}/").split("://")[-1]
        words = ["gh", "secret", "set", name, "--repo", repository]
        if environment:
            words += ["--env", environment]
        return f"`{shlex.join(words)}`"


def check_secrets(stored: StoredSecrets, place: JobPlace) -> Iterator[Result]:
    """Judge whether each secret of a place is there, and nowhere that any branch could read it."""
    if not place.secrets:
        return
    here, everywhere = stored.held_by(place.environment), stored.held_by(None)
    for name, content in place.secrets.items():
        subject = f"{name} in {place.environment or 'the repository'}"
        command = stored.command(name, place.environment)
        if place.environment and name in everywhere:
            # A leaked token can be replaced; installed programs go on trusting a leaked key.
            status = Status.WARN
            if name == KEY:
                status = Status.FAIL
            detail = (
                "is a secret of the repository or its organization, which any branch can read; "
                f"delete that one, and keep it only here: {command}"
            )
            yield Result("secret", status, subject, detail)
        elif name in here:
            yield Result("secret", Status.PASS, subject, "exists; GitHub does not show what it holds")
        elif name == KEY:
            detail = "is missing; `relkit doctor --fix` stores it, once the environment's check passes"
            if place.environment is None:
                detail = "is missing; `relkit doctor --fix` stores it"
            yield Result("secret", Status.FAIL, subject, detail)
        else:
            yield Result("secret", Status.FAIL, subject, f"is missing; store {content} with {command}")


def check_store_logins(stored: StoredSecrets, pipeline: Pipeline) -> Iterator[Result]:
    """Judge the stores that take a token or a trusted publisher. Only the store knows its publishers."""
    environment = pipeline.token_environment
    for name, store in optional_store_secrets(pipeline).items():
        if name in stored.available_in(environment):
            yield Result("secret", Status.PASS, name, "exists; GitHub does not show what it holds")
            continue
        publisher = pipeline.paths["promote"].rpartition("/")[2]
        if environment:
            publisher += f" with the environment {environment}"
        detail = (
            f"has no token, and does not show its trusted publishers; register {publisher} there, "
            f"or store a token with {stored.command(name, environment)}"
        )
        yield Result("store", Status.UNCHECKED, store, detail)


def store_key(stored: StoredSecrets, workspace: Workspace, environment: str | None) -> Iterator[str]:
    """Store this machine's signing key, unless the secret exists. The caller vouches for the place."""
    if KEY in stored.held_by(environment):
        return
    private_keys = _listed_private_keys(workspace)
    # Without its password, which would only lie beside it.
    stored.settings.store_secret(environment, KEY, b"".join(key.pem() for key in private_keys))
    ids = ", ".join(key.public.id for key in private_keys)
    yield f"stored the key {ids} as {KEY} in {environment or 'the repository'}"


def _listed_private_keys(workspace: Workspace) -> list[keys.PrivateKey]:
    """Read the keys in RELKIT_KEY, or else the one that `init` made. Refuse any that [trust] lacks."""
    config = workspace.config
    path = private_key_path(config.project, Pipeline.of(workspace).top)
    private_keys = keys.signing_keys([])
    if not private_keys and path.exists():
        private_keys = keys.signing_keys([path])
    if not private_keys:
        raise InputError(f"there is no private key at {path}; put its PEM text in {KEY}, and run this again")
    trusted = [keys.PublicKey.read(workspace.root / name) for name in config.trust.keys]
    for key in private_keys:
        if key.public not in trusted:
            raise InputError(f"[trust] does not list the key {key.public.id}; put the right one in {KEY}")
    return private_keys
