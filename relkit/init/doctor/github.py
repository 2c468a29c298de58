"""Reads the repository's settings and, on request, first makes those that are missing."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

from relkit.config.channels import github_path
from relkit.config.load import Workspace
from relkit.init.doctor.environments import EnvironmentState, check_environment, fix_environment
from relkit.init.doctor.needs import CHANNELS_TOKEN, KEY, TAG_TOKEN, JobPlace, needed_places
from relkit.init.doctor.project import one_line
from relkit.init.doctor.secrets import StoredSecrets, check_secrets, check_store_logins, store_key
from relkit.init.doctor.tags import TagProtection, check_tags, fix_tags
from relkit.model.report import Report, Result, Status
from relkit.model.repository import Repository
from relkit.services.github.api import Api
from relkit.services.github.settings import RepositoryProfile, RepositorySettings
from relkit.system.actions import home_server
from relkit.system.errors import IncompleteError, RelkitError, UsageError
from relkit.system.urls import GITHUB
from relkit.workflows.pipeline import Pipeline
from relkit.workflows.validate import require_safe_to_release


def check_github(workspace: Workspace, *, fix: bool) -> Report:
    """Judge the settings. With `fix` they are read after the changes, so no change counts on trust."""
    home = workspace.config.project.home
    api = Api.for_maintainer(home)
    if not api.token:
        advice = f"run `gh auth login`, or set GH_TOKEN to the token of an admin of {home.url}"
        if home.server != home_server():
            advice += f", with GITHUB_SERVER_URL={home.server}"
        if fix:
            raise UsageError(f"--fix needs a token; {advice}")
        return unread_settings(home, advice)
    settings = RepositorySettings(api)
    try:
        profile = settings.profile()
    except IncompleteError as error:
        return unread_settings(home, one_line(error))
    if profile is None:
        return unread_settings(home, "the repository does not exist, or this token may not see it")

    repository = _ProjectOnGitHub(workspace, Pipeline.of(workspace), settings, profile)
    report = Report()
    if fix:
        report = repository.fix()
    return report + repository.check()


def unread_settings(home: Repository, reason: str) -> Report:
    """Report that none of the settings could be read."""
    detail = f"its environments, secrets and rulesets were not read: {reason}"
    return Report((Result("settings", Status.UNCHECKED, home.path, detail),))


@dataclass(frozen=True)
class _ProjectOnGitHub:
    workspace: Workspace
    pipeline: Pipeline
    settings: RepositorySettings
    profile: RepositoryProfile

    def check(self) -> Report:
        """Judge every setting. One that cannot be read does not keep the others from being judged."""
        path = self._home.path
        results = list(self._check_profile())
        results += _or_unchecked("repository", "the channels", self._check_channel_repository)
        if self._lacks_needed_environments:
            detail = (
                "is private on GitHub's free plan, which has no environments; set `environments = false` "
                "under [ci], run `relkit generate`, commit, and run `relkit doctor --fix`"
            )
            return Report((*results, Result("environment", Status.FAIL, path, detail)))
        for place in self._places:
            subject = place.environment or path
            results += _or_unchecked("environment", subject, partial(self._check_environment, place))
            results += _or_unchecked("secret", subject, partial(check_secrets, self._secrets, place))
        results += _or_unchecked("store", path, partial(check_store_logins, self._secrets, self.pipeline))
        results += _or_unchecked("ruleset", path, self._check_tags)
        return Report(tuple(results), tuple(self._left_to_a_person()))

    def _left_to_a_person(self) -> Iterator[str]:
        config = self.pipeline.config
        if config.ci.branch:
            yield f"who can push to {config.ci.branch}, and so release: see {self._home.url}/settings/rules"
        if config.channels and self._channel_repository is None:
            yield (
                f"{config.channels.repository}, which is on another host: `relkit channels` reads it. "
                f"If it is private, the job that publishes needs {CHANNELS_TOKEN} too"
            )

    def fix(self) -> Report:
        """Make what is missing, and stop at the first failure, since each step relies on those before."""
        changes: list[str] = []
        results = []
        try:
            for change in self._changes():
                changes.append(change)
        except RelkitError as error:
            results.append(Result("fix", Status.UNCHECKED, self._home.path, f"stopped: {one_line(error)}"))
        return Report(tuple(results), facts={"changes": {"relkit": tuple(changes) or ("changed nothing",)}})

    def _changes(self) -> Iterator[str]:
        require_safe_to_release(self.pipeline)
        if self._is_renamed or self._lacks_needed_environments:
            return
        if self.profile.permissions and not self.profile.permissions.admin:
            raise UsageError("only an admin of the repository can make its settings")
        for place in self._places:
            if state := self._environment_state(place):
                yield from fix_environment(self.settings, state)
        if protection := self._tag_protection():
            yield from fix_tags(self.settings, protection)
        signing = self._places[0]
        state = self._environment_state(signing)
        if KEY in signing.secrets and (state is None or state.is_restricted):
            yield from store_key(self._secrets, self.workspace, signing.environment)

    @property
    def _home(self) -> Repository:
        return self.pipeline.config.project.home

    @property
    def _is_renamed(self) -> bool:
        return self.profile.full_name.lower() != self._home.path.lower()

    @cached_property
    def _secrets(self) -> StoredSecrets:
        return StoredSecrets(self.settings, self.profile)

    @cached_property
    def _places(self) -> list[JobPlace]:
        try:
            channels = self._channel_profile
        except IncompleteError:
            channels = None  # The check of that repository reports it.
        is_private = channels is not None and channels.private
        return needed_places(self.pipeline, self.profile.default_branch, has_private_channels=is_private)

    @cached_property
    def _lacks_needed_environments(self) -> bool:
        """Only an owner may read the plan, but the one without environments also refuses rulesets."""
        if not (self.profile.private and self.pipeline.config.ci.environments):
            return False
        try:
            return self.settings.tag_rulesets() is None
        except IncompleteError:
            return False  # The check of the rulesets reports it, and --fix stops there, before the key.

    def _check_profile(self) -> Iterator[Result]:
        config, profile = self.pipeline.config, self.profile
        visibility = "public"
        if profile.private:
            visibility = "private"
        problems = []
        if self._is_renamed:
            problems.append(
                f"is now {profile.full_name}; put that address in project.repository, "
                "and the old one in project.former-repositories"
            )
        if profile.archived:
            problems.append("is archived, so it takes no release")
        if config.project.private not in (None, profile.private):
            problems.append(f"is {visibility}, but project.private says otherwise; correct or remove that")
        if profile.private and config.trust.workflow and not config.trust.public_log:
            problems.append(
                "is private, and keyless signing would write its name to a public log; "
                "under [trust], remove workflow or set public-log = true"
            )
        for problem in problems:
            yield Result("repository", Status.FAIL, self._home.path, problem)
        if not problems:
            yield Result("repository", Status.PASS, self._home.path, f"is {visibility}, under this name")

    @property
    def _channel_repository(self) -> Repository | None:
        """Return the channel repository if it is on the project's server, which the token is for."""
        channels, server = self.pipeline.config.channels, self._home.server
        if channels is None:
            return None
        if server == GITHUB and (path := github_path(channels.repository)):
            return Repository(server, path)
        path = channels.repository.removeprefix(f"{server}/").rstrip("/").removesuffix(".git")
        if channels.repository.startswith(f"{server}/") and path.count("/") == 1:
            return Repository(server, path)
        return None

    @cached_property
    def _channel_profile(self) -> RepositoryProfile | None:
        if repository := self._channel_repository:
            return RepositorySettings(replace(self.settings.api, repository=repository)).profile()
        return None

    def _check_channel_repository(self) -> Iterator[Result]:
        repository = self._channel_repository
        if repository is None:
            return
        if self._channel_profile:
            yield Result("repository", Status.PASS, repository.path, "exists, for the channels")
        else:
            detail = f"does not exist, or this token may not see it; make it at {repository.server}/new"
            yield Result("repository", Status.UNCHECKED, repository.path, detail)

    def _environment_state(self, place: JobPlace) -> EnvironmentState | None:
        if place.environment is None:
            return None
        return EnvironmentState.read(self.settings, place.environment, place)

    def _check_environment(self, place: JobPlace) -> Iterator[Result]:
        if state := self._environment_state(place):
            yield from check_environment(state, f"{self._home.url}/settings/environments")
        else:
            detail = "ci.environments is false, so whoever can push a branch can read every secret"
            yield Result("environment", Status.WARN, self._home.path, detail)

    def _tag_protection(self) -> TagProtection | None:
        """Read the rulesets, and find the tags that reach a secret. Return None if the plan has none."""
        rulesets = self.settings.tag_rulesets()
        if rulesets is None:
            return None
        ci, tags = self.pipeline.config.ci, [self.pipeline.tag_filter]
        for place in self._places:
            if state := self._environment_state(place):
                tags += state.wider_tags
        nightly_step = None
        environment = self.pipeline.nightly_environment
        if ci.nightly and TAG_TOKEN not in self._secrets.available_in(environment):
            command = self._secrets.command(TAG_TOKEN, environment)
            nightly_step = f"give the nightly job a maintainer's token (Contents: write) with {command}"
        return TagProtection(rulesets, list(dict.fromkeys(tags)), bool(ci.branch), nightly_step)

    def _check_tags(self) -> Iterator[Result]:
        if protection := self._tag_protection():
            yield from check_tags(protection, f"{self._home.url}/settings/rules")
        else:
            detail = "GitHub's plan has no rulesets here, so whoever can push can release"
            yield Result("ruleset", Status.WARN, self.pipeline.tag_filter, detail)


def _or_unchecked(check: str, subject: str, judge: Callable[[], Iterable[Result]]) -> list[Result]:
    try:
        return list(judge())
    except IncompleteError as error:
        return [Result(check, Status.UNCHECKED, subject, f"could not be read: {one_line(error)}")]
