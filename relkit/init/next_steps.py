"""What `init` leaves to a person, since it takes a login, a decision or a commit."""

import platform
from collections.abc import Iterator
from pathlib import Path

from relkit.config.revision import read_version_file
from relkit.init.other_workflows import OtherWorkflows
from relkit.init.repository import has_releases, unreleased_version
from relkit.init.setup import PUBLIC_KEY, InitOutcome
from relkit.model.report import Status
from relkit.model.targets import known_target
from relkit.model.version import Version
from relkit.pins.check import check_workflows
from relkit.system.urls import GITHUB


def next_steps(outcome: InitOutcome) -> list[str]:
    """List the steps in their order. A step's further lines are commands or addresses."""
    return [*_in_the_project(outcome), _on_the_host(outcome), _first_release(outcome)]


def remarks(outcome: InitOutcome) -> Iterator[str]:
    """Yield what a person should know, though no release waits for it."""
    if outcome.private_key:
        yield f"Updates need the private key, which GitHub never gives back. Back up {outcome.private_key}"
    yield from outcome.draft.notes
    yield from _about_the_config(outcome)
    yield from _about_the_workflows(outcome)


def _about_the_config(outcome: InitOutcome) -> Iterator[str]:
    config = outcome.pipeline.config
    if not outcome.draft.keeps_old_names and has_releases(_root(outcome), config.project.tag_pattern):
        yield "The files have relkit's names. To keep old links, compare `relkit plan` with a release."
    if not config.project.license:
        yield "Set license under [project]; the project's files name none that relkit is sure of."
    if config.release.latest is False and not config.channels:
        yield "GitHub's latest release is left alone, so updates need a repository under [channels]."
    if not config.ci.audit:
        yield "The gate audits nothing, as no file lists what ships. Once one does, remove `audit = false`."
    if excluded := [rule.path for rule in config.audit.exclude]:
        yield f"The audit leaves out {', '.join(excluded)}; the reasons are under [audit], for you to review."
    if unshipped := [rule.path for rule in config.sbom.exclude]:
        yield f"Releases are taken to hold nothing of {', '.join(unshipped)}; review that under [sbom]."


def _about_the_workflows(outcome: InitOutcome) -> Iterator[str]:
    pipeline, config = outcome.pipeline, outcome.pipeline.config
    others = _other_workflows(outcome)
    if names := ", ".join(others.on_the_same_tags):
        yield f"The same tags start {names}, which will not wait for relkit's gate."
    if names := ", ".join(others.releasing_otherwise):
        yield f"Releases are also made by {names}, and will lack relkit's signatures. Stop using it for them."
    if names := ", ".join(others.unreadable):
        yield f"relkit cannot read {names}; see whether it releases on the same tags."
    pins = check_workflows([pipeline.top])
    if count := pins.count(Status.FAIL) + pins.count(Status.UNCHECKED):
        yield f"Pull requests will fail the gate on {count} references in your workflows: run `relkit pin`."
    home = config.project.home
    if not config.trust.workflow:
        yield (
            f"{home.path} is taken to be private, so it signs with the key alone. Once it is public, "
            f'add workflow = "{pipeline.paths["release"]}" under [trust] and run `relkit generate`.'
        )
    if home.server != GITHUB:
        yield f"The workflows are for Actions on github.com; on {home.server}, check that they can run."


def _in_the_project(outcome: InitOutcome) -> Iterator[str]:
    yield from outcome.draft.preparations
    if outcome.source.step:
        yield outcome.source.step
    if unauditable := outcome.gate.unauditable_files:
        remedies = "\n".join(dict.fromkeys(unauditable.values()))
        yield f"The gate cannot audit {', '.join(unauditable)}, and will stop releases:\n{remedies}"
    others = _other_workflows(outcome)
    if names := ", ".join(others.competing):
        yield f"A tag also starts {names}, which would release it a second time; turn it off for tags."
    if names := ", ".join(others.on_release):
        yield (
            f"GitHub starts no workflow for a release that a workflow made, so {names} will stop running. "
            "Give each the trigger workflow_call, and call it under [ci.after-promote]."
        )
    yield f"Read relkit.toml, and commit the new files. To try the build here:\n{_trial_command(outcome)}"


def _on_the_host(outcome: InitOutcome) -> str:
    step = "Make the environment and the tag ruleset on GitHub, store the key there, and check the rest"
    if outcome.private_key is None:
        command = 'RELKIT_KEY="$(cat KEY-FILE)" relkit doctor --fix'
        return f"{step}. It takes the private half of your {PUBLIC_KEY}:\n{command}"
    return f"{step}:\nrelkit doctor --fix"


def _trial_command(outcome: InitOutcome) -> str:
    config = outcome.pipeline.config
    command = "relkit build --dev"
    names = [target.name for target in config.targets]
    has_own_runner = any(table.runner for table in config.target.values())
    if len(names) > 1 and (has_own_runner or not config.ci.cross_compile):
        here = known_target(f"{platform.system()}-{platform.machine()}")
        buildable = [name for name in names if here and name == here.name] or names
        command += f" --target {buildable[0]}"
    if not config.project.version_file:
        command += " --version 0.1.0"
    return command


def _first_release(outcome: InitOutcome) -> str:
    config = outcome.pipeline.config
    stated, version = _versions(outcome)
    if config.ci.branch:
        return f"Release, by pushing a new version in {config.project.version_file} to {config.ci.branch}."
    tag = config.project.tag_for(version)
    commands = f"git tag {tag} && git push origin {tag}"
    if stated and stated != version:
        return f"Commit the version {version} in {config.project.version_file}, and release it:\n{commands}"
    return f"Release, with a tag that is not out yet:\n{commands}"


def _versions(outcome: InitOutcome) -> tuple[Version | None, Version]:
    """Return the version that the project's files state, and the one to release next."""
    project = outcome.pipeline.config.project
    stated = None
    if project.version_file:
        stated = read_version_file(_root(outcome) / project.version_file)
    return stated, unreleased_version(_root(outcome), project.tag_pattern, stated)


def _other_workflows(outcome: InitOutcome) -> OtherWorkflows:
    _, version = _versions(outcome)
    stable = Version.parse(".".join(map(str, version.numbers)))
    return OtherWorkflows.of(outcome.pipeline, outcome.pipeline.config.project.tag_for(stable))


def _root(outcome: InitOutcome) -> Path:
    return outcome.pipeline.top / outcome.pipeline.folder
