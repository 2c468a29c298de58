"""How GitHub answers about a repository's settings: environments, secrets and rulesets."""

from base64 import b64decode, b64encode
from dataclasses import dataclass, field

from nacl.public import PrivateKey, SealedBox

from tests.support.server import Response

SELECTED_REFS = {"protected_branches": False, "custom_branch_policies": True}

_NOT_FOUND = Response(404, {"message": "Not Found"})
_UPGRADE = "Upgrade to GitHub Pro or make this repository public to enable this feature."


@dataclass
class SecretStore:
    """Each has a key of its own, so a value that was sealed for another does not open."""

    values: dict = field(default_factory=dict)
    key: PrivateKey = field(default_factory=PrivateKey.generate, compare=False)


@dataclass
class StoredEnvironment:
    name: str
    policy: dict | None = None
    rules: list = field(default_factory=list)
    """Pairs such as ("tag", "v*")."""
    reviewers: list = field(default_factory=list)
    wait_timer: int = 0
    prevent_self_review: bool = False
    can_admins_bypass: bool = True
    secrets: SecretStore = field(default_factory=SecretStore)

    def describe(self):
        protections = []
        if self.wait_timer:
            protections.append({"type": "wait_timer", "wait_timer": self.wait_timer})
        if self.reviewers:
            reviewers = [{"type": who["type"], "reviewer": {"id": who["id"]}} for who in self.reviewers]
            review = {"reviewers": reviewers, "prevent_self_review": self.prevent_self_review}
            protections.append({"type": "required_reviewers", **review})
        if self.policy:
            protections.append({"type": "branch_policy"})
        return {
            "name": self.name,
            "protection_rules": protections,
            "deployment_branch_policy": self.policy,
            "can_admins_bypass": self.can_admins_bypass,
        }


class SettingsRoutes:
    def reset_settings(self):
        self.environments, self.rulesets = {}, []
        self.secrets, self.organization_secrets = SecretStore(), SecretStore()
        self.is_admin, self.free_plan = True, False
        self.other_repositories = {}
        """Whether each is private, by its path."""

    def add_environment(self, name, *rules, secrets=(), **settings):
        if rules:
            settings["policy"] = SELECTED_REFS
        environment = StoredEnvironment(name, rules=list(rules), **settings)
        environment.secrets.values = dict.fromkeys(secrets, b"stored earlier")
        self.environments[name.lower()] = environment
        return environment

    def add_ruleset(
        self, include, *, actions=("creation", "update", "deletion"), exclude=(), roles=(5,), **rest
    ):
        ruleset = {
            "name": f"Ruleset {len(self.rulesets)}",
            "target": "tag",
            "enforcement": "active",
            "bypass_actors": [{"actor_type": "RepositoryRole", "actor_id": role} for role in roles],
            "conditions": {"ref_name": {"include": [include], "exclude": list(exclude)}},
            "rules": [{"type": action} for action in actions],
        }
        self.rulesets.append(ruleset | rest)

    def settings_routes(self, api):
        environment = f"{api}/environments/([^/]+)"
        secrets = f"{api}/(?:actions|environments/([^/]+))/secrets"
        for_admins = {
            f"PUT {environment}": self._put_environment,
            f"POST {environment}/deployment-branch-policies": self._add_ref_rule,
            f"GET {secrets}": self._list_secrets,
            f"GET {secrets}/public-key": self._sealing_key,
            f"PUT {secrets}/([^/]+)": self._put_secret,
            f"GET {api}/actions/organization-secrets": self._list_organization_secrets,
            f"POST {api}/rulesets": self._create_ruleset,
        }
        return {
            f"GET {api}": lambda _request: self._profile(self.path, self.private),
            "GET /api/v3/repos/([^/]+/[^/]+)": self._other_profile,
            f"GET {api}/environments": self._list_environments,
            f"GET {environment}/deployment-branch-policies": self._list_ref_rules,
            f"GET {api}/rulesets": self._list_rulesets,
            rf"GET {api}/rulesets/(\d+)": self._get_ruleset,
            **{line: self._only_for_admins(handler) for line, handler in for_admins.items()},
        }

    def _only_for_admins(self, handler):
        if self.is_admin:
            return handler
        return lambda *_: Response(403, {"message": "Must have admin rights to Repository."})

    @property
    def _lacks_paid_features(self):
        return self.private and self.free_plan

    def _profile(self, path, private):
        facts = {"full_name": path, "private": private, "default_branch": "main"}
        return Response(
            body=facts | {"owner": {"type": "Organization"}, "permissions": {"admin": self.is_admin}}
        )

    def _other_profile(self, _request, path):
        if path not in self.other_repositories:
            return _NOT_FOUND
        return self._profile(path, self.other_repositories[path])

    def _counted_page(self, request, key, items):
        page = self._page(request, items)
        return Response(body={"total_count": len(items), key: page.body}, headers=page.headers)

    def _list_environments(self, request):
        described = [environment.describe() for environment in self.environments.values()]
        return self._counted_page(request, "environments", described)

    def _put_environment(self, request, name):
        """Every setting that the request leaves out goes back to its default."""
        if self._lacks_paid_features:
            return Response(422, {"message": "Please ensure the billing plan supports protection rules."})
        environment = self.environments.setdefault(name.lower(), StoredEnvironment(name))
        environment.policy = request.json.get("deployment_branch_policy")
        environment.reviewers = request.json.get("reviewers") or []
        environment.wait_timer = request.json.get("wait_timer", 0)
        environment.prevent_self_review = request.json.get("prevent_self_review", False)
        environment.can_admins_bypass = True
        return Response(body=environment.describe())

    def _with_selected_refs(self, name):
        environment = self.environments.get(name.lower())
        if environment and environment.policy == SELECTED_REFS:
            return environment
        return None

    def _list_ref_rules(self, request, name):
        environment = self._with_selected_refs(name)
        if environment is None:
            return _NOT_FOUND
        rules = [{"type": kind, "name": pattern} for kind, pattern in environment.rules]
        return self._counted_page(request, "branch_policies", rules)

    def _add_ref_rule(self, request, name):
        environment = self._with_selected_refs(name)
        if environment is None:
            return _NOT_FOUND
        rule = (request.json.get("type", "branch"), request.json["name"])
        if rule in environment.rules:
            return Response(303)
        environment.rules.append(rule)
        return Response(body=request.json)

    def _secret_store(self, name):
        if name is None:
            return self.secrets
        return getattr(self.environments.get(name.lower()), "secrets", None)

    def _secret_names(self, request, store):
        if store is None:
            return _NOT_FOUND
        return self._counted_page(request, "secrets", [{"name": name} for name in store.values])

    def _list_secrets(self, request, environment):
        return self._secret_names(request, self._secret_store(environment))

    def _list_organization_secrets(self, request):
        return self._secret_names(request, self.organization_secrets)

    def _sealing_key(self, _request, environment):
        store = self._secret_store(environment)
        if store is None:
            return _NOT_FOUND
        public = bytes(store.key.public_key)
        return Response(body={"key_id": public.hex()[:16], "key": b64encode(public).decode()})

    def _put_secret(self, request, environment, name):
        store = self._secret_store(environment)
        if store is None:
            return _NOT_FOUND
        if request.json["key_id"] != bytes(store.key.public_key).hex()[:16]:
            return Response(422, {"message": "Bad key_id"})
        store.values[name] = SealedBox(store.key).decrypt(b64decode(request.json["encrypted_value"]))
        return Response(201, {})

    def _list_rulesets(self, request):
        if self._lacks_paid_features:
            return Response(403, {"message": _UPGRADE})
        listed = [{"id": number, "target": ruleset["target"]} for number, ruleset in enumerate(self.rulesets)]
        return self._page(request, listed)

    def _get_ruleset(self, _request, number):
        ruleset = self.rulesets[int(number)] | {"current_user_can_bypass": "never"}
        if not self.is_admin:
            del ruleset["bypass_actors"]
        elif any(actor["actor_id"] in (2, 4, 5) for actor in ruleset["bypass_actors"]):
            ruleset["current_user_can_bypass"] = "always"
        return Response(body=ruleset)

    def _create_ruleset(self, request):
        if self._lacks_paid_features:
            return Response(403, {"message": _UPGRADE})
        if any(ruleset["name"] == request.json["name"] for ruleset in self.rulesets):
            return Response(422, {"message": "Name must be unique"})
        self.rulesets.append(request.json)
        return Response(201, request.json)
