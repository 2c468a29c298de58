"""What `init` leaves to a person, since it takes a login, a decision or a commit."""

import platform
import shlex
from collections.abc import Iterator

from relkit.config.revision import read_version_file
from relkit.init.repository import unreleased_version
from relkit.init.setup import PUBLIC_KEY, InitOutcome
from relkit.model.placeholders import fill
from relkit.model.report import Status
from relkit.model.targets import known_target
from relkit.pins.check import check_workflows
from relkit.system.urls import GITHUB


def next_steps(outcome: InitOutcome) -> list[str]:
    """List the steps in their order. A step's further lines are commands or addresses."""
    return [*_in_the_project(outcome), *_on_the_host(outcome), _first_release(outcome)]


def _in_the_project(outcome: InitOutcome) -> Iterator[str]:
    pipeline, config = outcome.pipeline, outcome.pipeline.config
    yield from outcome.draft.preparations
    yield f"Read relkit.toml, commit the new files, and make a trial release:\n{_trial_command(outcome)}"
    yield from outcome.draft.notes
    if not config.project.license:
        yield "Set license under [project]; the project's files name none that relkit is sure of."
    if not config.ci.audit:
        yield "The gate audits nothing, as no file lists dependencies. Once one does, remove `audit = false`."
    if unauditable := outcome.unauditable_files:
        yield (
            f"The gate cannot audit {', '.join(unauditable)}, and will stop releases. Commit a lockfile that "
            "relkit reads, or list the file under exclude in [audit]. This shows why:\nrelkit audit"
        )
    if config.ci.prefix:
        yield "You have a workflow of the usual name. If it releases on the same tags, turn it off."
    pins = check_workflows([pipeline.top])
    if count := pins.count(Status.FAIL) + pins.count(Status.UNCHECKED):
        yield f"Pin your other workflows, or the gate will fail on {count} of their references:\nrelkit pin"
    if (config.ci.relkit_source or "").startswith("file:"):
        yield "Change relkit-source under [ci]: a hosted runner cannot reach a folder of this machine."


def _on_the_host(outcome: InitOutcome) -> Iterator[str]:
    pipeline, config = outcome.pipeline, outcome.pipeline.config
    home, environment = config.project.home, pipeline.release_environment
    pattern = config.project.tag_pattern
    tags = fill(pattern, {"version": "*"})
    if tags == "*":
        tags = pipeline.tag_filter
    yield (
        f"Make the environment {environment}, and let only the tags {tags} use it:\n"
        f"{home.url}/settings/environments"
    )
    repository = home.url.removeprefix(f"{GITHUB}/").split("://")[-1]
    store = f"gh secret set RELKIT_KEY --env {environment} --repo {repository}"
    if outcome.private_key:
        yield (
            "Store the private key as that environment's secret, and back it up; updates depend on it:\n"
            f"{store} < {shlex.quote(str(outcome.private_key))}"
        )
    else:
        yield f"Store the private half of your {PUBLIC_KEY} as its secret:\n{store} < KEY-FILE"
    yield (
        f"Add a tag ruleset that lets only maintainers create, move or delete {tags}; "
        f"whoever can push such a tag can sign:\n{home.url}/settings/rules"
    )
    if not config.trust.workflow:
        yield (
            f"{home.path} is taken to be private, so it signs with the key alone. Once it is public, "
            f'add workflow = "{pipeline.paths["release"]}" under [trust] and run `relkit generate`.'
        )
    if home.server != GITHUB:
        yield f"The workflows are for Actions on github.com; on {home.server}, check that they can run."


def _trial_command(outcome: InitOutcome) -> str:
    config = outcome.pipeline.config
    command = "relkit build --dev"
    names = [target.name for target in config.targets]
    if len(names) > 1 and not config.ci.cross_compile:
        here = known_target(f"{platform.system()}-{platform.machine()}")
        buildable = [name for name in names if here and name == here.name] or names
        command += f" --target {buildable[0]}"
    if not config.project.version_file:
        command += " --version 0.1.0"
    return command


def _first_release(outcome: InitOutcome) -> str:
    pipeline, project = outcome.pipeline, outcome.pipeline.config.project
    root = pipeline.top / pipeline.folder
    stated = None
    if project.version_file:
        stated = read_version_file(root / project.version_file)
    version = unreleased_version(root, project.tag_pattern, stated)
    tag = project.tag_for(version)
    commands = f"git tag {tag} && git push origin {tag}"
    if stated and stated != version:
        return f"Commit the version {version} in {project.version_file}, and release it:\n{commands}"
    return f"Release, with a tag that is not out yet:\n{commands}"
