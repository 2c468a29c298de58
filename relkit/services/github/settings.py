"""A repository's settings: its environments, secrets and rulesets."""

from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from relkit.model.manifest import Record
from relkit.model.validation import Model
from relkit.services.github.api import Api, read_as
from relkit.system.errors import IncompleteError
from relkit.system.http import HttpError

# The numbers of the built-in roles are not in the order of their rights.
MAINTAIN_ROLE, WRITE_ROLE, ADMIN_ROLE = 2, 4, 5

_KNOWN_PROTECTIONS = ("wait_timer", "required_reviewers", "branch_policy")


class _Owner(Record):
    type: str


class _Permissions(Record):
    admin: bool


class RepositoryProfile(Record):
    """What GitHub says of the repository itself."""

    full_name: str
    private: bool
    default_branch: str
    archived: bool = False
    owner: _Owner
    permissions: _Permissions | None = None
    """Those of the token's owner."""


class _Account(Record):
    id: int


class _Reviewer(Record):
    type: str
    reviewer: _Account


class _Protection(Record):
    type: str
    wait_timer: int = 0
    prevent_self_review: bool = False
    reviewers: tuple[_Reviewer, ...] = ()


class _RefPolicy(Record):
    protected_branches: bool
    custom_branch_policies: bool


class DeploymentEnvironment(Record):
    """An environment, with the rules that a job must pass to enter it."""

    name: str
    protection_rules: tuple[_Protection, ...] = ()
    deployment_branch_policy: _RefPolicy | None = None
    can_admins_bypass: bool = True

    @property
    def has_reviewers(self) -> bool:
        """Whether a job waits for a person's approval."""
        return any(rule.reviewers for rule in self.protection_rules)

    @property
    def is_bare(self) -> bool:
        """Whether it has no protection other than its branches and tags."""
        return self.can_admins_bypass and all(rule.type == "branch_policy" for rule in self.protection_rules)

    @property
    def survives_update(self) -> bool:
        """Whether an update, which replaces every setting, can state all of them again."""
        is_known = all(rule.type in _KNOWN_PROTECTIONS for rule in self.protection_rules)
        return is_known and self.can_admins_bypass


class RefRule(Record):
    """A pattern of the branches or the tags that may use an environment."""

    type: str = "branch"
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


class _RulesetEntry(Record):
    id: int
    target: str = "tag"


class _BypassActor(Record):
    actor_type: str
    actor_id: int | None = None
    bypass_mode: str = "always"


class _RefNames(Record):
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


class _Conditions(Record):
    ref_name: _RefNames = _RefNames()


class _Rule(Record):
    type: str


class Ruleset(Record):
    """A ruleset of the repository, or of its organization."""

    name: str
    target: str
    enforcement: str
    conditions: _Conditions | None = None
    rules: tuple[_Rule, ...] = ()
    bypass_actors: tuple[_BypassActor, ...] | None = None
    """GitHub shows them only to someone who may edit the ruleset."""
    current_user_can_bypass: str | None = None

    @property
    def refs(self) -> _RefNames:
        """The patterns of the refs that it includes and excludes."""
        return (self.conditions or _Conditions()).ref_name

    @property
    def exempts_writers(self) -> bool:
        """Whether everyone who can push is known to bypass it."""
        return any(
            (actor.actor_type, actor.actor_id) == ("RepositoryRole", WRITE_ROLE)
            for actor in self.bypass_actors or ()
        )

    def restricts(self, action: str) -> bool:
        """Tell whether it is in force, and has a rule such as `creation`."""
        return self.enforcement == "active" and any(rule.type == action for rule in self.rules)


class _StoredSecret(Record):
    name: str


class _SealingKey(Record):
    key_id: str
    key: str


@dataclass(frozen=True)
class RepositorySettings:
    """Reads the settings, and adds to them. A list that cannot be read is an error, never an empty one."""

    api: Api

    def profile(self) -> RepositoryProfile | None:
        """Return the repository's own facts, or None if it does not exist or the token may not see it."""
        return self.api.find("", RepositoryProfile)

    def environments(self) -> dict[str, DeploymentEnvironment]:
        """Return the environments by their names in lower case, since GitHub ignores case there."""
        listed = self._listed("/environments", "environments", DeploymentEnvironment)
        return {environment.name.lower(): environment for environment in listed}

    def ref_rules(self, environment: str) -> list[RefRule]:
        """List the patterns of an environment that is limited to selected branches and tags."""
        path = f"{_environment_path(environment)}/deployment-branch-policies"
        return list(self._listed(path, "branch_policies", RefRule))

    def limit_to_selected_refs(self, environment: DeploymentEnvironment) -> None:
        """Make or update an environment so that it takes ref rules. Its reviewers and wait timer stay."""
        body: dict[str, Any] = {
            "deployment_branch_policy": {"protected_branches": False, "custom_branch_policies": True}
        }
        # Some plans refuse these keys even when they are empty.
        for rule in environment.protection_rules:
            if rule.wait_timer:
                body["wait_timer"] = rule.wait_timer
            if rule.reviewers:
                body["reviewers"] = [{"type": who.type, "id": who.reviewer.id} for who in rule.reviewers]
                body["prevent_self_review"] = rule.prevent_self_review
        self.api.send("PUT", _environment_path(environment.name), body)

    def add_ref_rule(self, environment: str, rule: RefRule) -> None:
        """Let the branches or tags of a pattern use an environment."""
        path = f"{_environment_path(environment)}/deployment-branch-policies"
        self.api.send("POST", path, {"name": rule.name, "type": rule.type})

    def secret_names(self, environment: str | None) -> set[str]:
        """Return the names of an environment's secrets, or with None those of the repository's own."""
        return self._secret_names(_secrets_path(environment))

    def organization_secret_names(self) -> set[str]:
        """Return the names of the secrets that the organization shares with the repository."""
        return self._secret_names("/actions/organization-secrets")

    def store_secret(self, environment: str | None, name: str, value: bytes) -> None:
        """Store a secret, in a sealed box that only GitHub can open."""
        from nacl.public import PublicKey, SealedBox

        path = _secrets_path(environment)
        url = self.api.url(f"{path}/public-key")
        sealing = read_as(_SealingKey, self.api.send("GET", f"{path}/public-key").json(), url)
        try:
            box = SealedBox(PublicKey(b64decode(sealing.key, validate=True)))
        except ValueError as error:
            raise IncompleteError(f"the reply from {url} holds no key to seal a secret with") from error
        body = {"encrypted_value": b64encode(box.encrypt(value)).decode(), "key_id": sealing.key_id}
        self.api.send("PUT", f"{path}/{name}", body)

    def tag_rulesets(self) -> list[Ruleset] | None:
        """List the rulesets for tags, inherited ones too. Return None where GitHub's plan has none."""
        try:
            entries = list(self.api.items("/rulesets", _RulesetEntry))
        except HttpError as error:
            if error.status == 403 and "Upgrade to GitHub" in str(error):
                return None
            raise
        paths = [f"/rulesets/{entry.id}" for entry in entries if entry.target == "tag"]
        rulesets = [read_as(Ruleset, self.api.send("GET", path).json(), self.api.url(path)) for path in paths]
        return [ruleset for ruleset in rulesets if ruleset.target == "tag"]

    def add_tag_ruleset(self, name: str, patterns: Sequence[str], actions: Sequence[str]) -> None:
        """Leave these actions on these tags to the repository's maintainers and admins."""
        body = {
            "name": name,
            "target": "tag",
            "enforcement": "active",
            "bypass_actors": [
                {"actor_type": "RepositoryRole", "actor_id": role, "bypass_mode": "always"}
                for role in (ADMIN_ROLE, MAINTAIN_ROLE)
            ],
            "conditions": {
                "ref_name": {"include": [f"refs/tags/{pattern}" for pattern in patterns], "exclude": []}
            },
            "rules": [{"type": action} for action in actions],
        }
        self.api.send("POST", "/rulesets", body)

    def _secret_names(self, path: str) -> set[str]:
        return {secret.name.upper() for secret in self._listed(path, "secrets", _StoredSecret)}

    def _listed(self, path: str, key: str, model: type[Model]) -> Iterator[Model]:
        """Yield the items of a list whose pages hold them under `key`."""
        url = self.api.url(path)
        for page in self.api.pages(path):
            if page == {"total_count": 0}:
                return
            if not (isinstance(page, dict) and isinstance(page.get(key), list)):
                raise IncompleteError(f"the reply from {url} has no list of {key}")
            yield from (read_as(model, item, url) for item in page[key])


def _environment_path(name: str) -> str:
    return f"/environments/{quote(name, safe='')}"


def _secrets_path(environment: str | None) -> str:
    if environment is None:
        return "/actions/secrets"
    return f"{_environment_path(environment)}/secrets"
