"""What `init` leaves to a person, since it takes a login, a decision or a commit."""

import platform
import shlex
from collections.abc import Iterator

from relkit import git
from relkit.config.version_file import read_version_file
from relkit.init.auditability import unlocked_files
from relkit.init.project_key import PUBLIC_KEY
from relkit.init.setup import Setup
from relkit.init.tags import unreleased_version
from relkit.model.placeholders import fill
from relkit.model.report import Status
from relkit.model.targets import known_target
from relkit.pins.check import check_workflows
from relkit.system.urls import GITHUB


def next_steps(setup: Setup) -> list[str]:
    """A step's further lines are commands or addresses."""
    return [*_in_the_project(setup), *_on_the_host(setup), _first_release(setup)]


def _in_the_project(setup: Setup) -> Iterator[str]:
    pipeline, config = setup.pipeline, setup.pipeline.config
    root = pipeline.top / pipeline.folder
    folders = [f"{name}/" for name in ("release", "release.pack", *setup.draft.outputs)]
    unignored = [name for name in folders if git.run_git("check-ignore", name, cwd=root).code]
    if unignored:
        yield f"Add to .gitignore: {' '.join(f'/{name}' for name in unignored)}"
    yield f"Read relkit.toml, commit the new files, and make a trial release:\n{_trial(setup)}"
    yield from setup.draft.notes
    if not config.project.license:
        yield "Set license under [project]; the project's files name none that relkit is sure of."
    if not config.ci.audit:
        yield "The gate audits nothing, as no file lists dependencies. Once one does, remove `audit = false`."
    if unlocked := unlocked_files(root):
        yield (
            f"The gate cannot audit {', '.join(unlocked)}, and will stop releases. Commit a lockfile that "
            "relkit reads, or list the file under exclude in [audit]. This shows why:\nrelkit audit"
        )
    if config.ci.prefix:
        yield "You have a workflow of the usual name. If it releases on the same tags, turn it off."
    pins = check_workflows([pipeline.top])
    if count := pins.count(Status.FAIL) + pins.count(Status.UNCHECKED):
        yield f"Pin your other workflows, or the gate will fail on {count} of their references:\nrelkit pin"
    if (config.ci.relkit_source or "").startswith("file:"):
        yield "Change relkit-source under [ci]: a hosted runner cannot reach a folder of this machine."


def _on_the_host(setup: Setup) -> Iterator[str]:
    pipeline, config = setup.pipeline, setup.pipeline.config
    home, environment = config.project.home, pipeline.release_environment
    pattern = config.project.tag_pattern
    tags = pipeline.tag_filter if pattern == "{version}" else fill(pattern, {"version": "*"})
    yield (
        f"Make the environment {environment}, and let only the tags {tags} use it:\n"
        f"{home.url}/settings/environments"
    )
    repository = home.path if home.server == GITHUB else f"{home.server.partition('://')[2]}/{home.path}"
    store = f"gh secret set RELKIT_KEY --env {environment} --repo {repository}"
    if setup.private_key:
        yield (
            "Store the private key as that environment's secret, and back it up; updates depend on it:\n"
            f"{store} < {shlex.quote(str(setup.private_key))}"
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


def _trial(setup: Setup) -> str:
    config = setup.pipeline.config
    own = known_target(f"{platform.system()}-{platform.machine()}")
    names = [target.name for target in config.targets]
    builds_here_only = len(names) > 1 and not config.ci.cross_compile
    target = f" --target {own.name if own and own.name in names else names[0]}" if builds_here_only else ""
    return f"relkit build --dev{target}{'' if config.project.version_file else ' --version 0.1.0'}"


def _first_release(setup: Setup) -> str:
    pipeline, project = setup.pipeline, setup.pipeline.config.project
    root = pipeline.top / pipeline.folder
    stated = read_version_file(root / project.version_file) if project.version_file else None
    version = unreleased_version(root, project.tag_pattern, stated)
    first = f"Commit the version {version} in {project.version_file}, and release it"
    step = first if stated and stated != version else "Release, with a tag that is not out yet"
    return f"{step}:\ngit tag {project.tag_for(version)} && git push origin {project.tag_for(version)}"
