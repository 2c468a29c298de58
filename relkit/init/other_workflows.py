"""What becomes of a project's own workflows once relkit's makes its releases."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from relkit.pins.parse.references import WORKFLOWS
from relkit.system.errors import InputError
from relkit.system.files import read_bytes
from relkit.system.yaml_tree import SIZE_LIMIT, Node, children, parse_yaml, scalars, values, yaml_text
from relkit.workflows.pipeline import Pipeline

_MAKES_RELEASES = re.compile(
    r"goreleaser(-action|\.ya?ml@| release)|jreleaser|semantic-release|release-it|\bdist host\b"
    r"|\b(gh|hub) release (create|upload)|action-gh-release|release-action|create-(gh-)?release"
    r"|upload-(release|rust-binary)|automatic-releases|createRelease"
)
_ONLY_A_TRIAL = re.compile(r"^(check|build)$|^(goreleaser )?(release|build) .*--snapshot", re.MULTILINE)
_FILTER_PARTS = {"**": ".*", "*": "[^/]*", "?": "?", "+": "+"}


@dataclass(frozen=True)
class OtherWorkflows:
    """The project's own workflows, by how they meet a release."""

    competing: list[str]
    """They make a release of the same tags."""
    on_the_same_tags: list[str]
    """They are started by those tags, and do something else."""
    releasing_otherwise: list[str]
    """They make releases, but no such tag starts them."""
    on_release: list[str]
    """They wait for the event `release`, which GitHub does not send for a workflow's own token."""
    unreadable: list[str]

    @classmethod
    def of(cls, pipeline: Pipeline, tag: str) -> "OtherWorkflows":
        """Sort the workflows that relkit did not write by what they would do at a tag."""
        found = cls([], [], [], [], [])
        for path in sorted((pipeline.top / WORKFLOWS).glob("*.y*ml")):
            if f"{WORKFLOWS}/{path.name}" in pipeline.paths.values():
                continue
            try:
                source = yaml_text(read_bytes(path, SIZE_LIMIT), path.name)
                documents = parse_yaml(source, path.name)
            except InputError:
                found.unreadable.append(path.name)
                continue
            if "relkit generate" not in source.partition("\n")[0]:
                for document in documents:
                    found._add(path.name, document, tag)
        return found

    def _add(self, name: str, workflow: Node, tag: str) -> None:
        events = _events(workflow)
        jobs = (job for written in values(workflow, "jobs") for job in children(written))
        makes_releases = any(map(_makes_releases, jobs))
        if "release" in events:
            self.on_release.append(name)
        elif "push" in events and _runs_on_tag(events["push"], tag):
            if makes_releases or name.partition(".")[0] == "release":
                self.competing.append(name)
            elif values(events["push"], "tags"):
                self.on_the_same_tags.append(name)
        elif makes_releases and events.keys() - {"workflow_call", "pull_request"}:
            self.releasing_otherwise.append(name)


def _makes_releases(job: Node) -> bool:
    steps = [step for written in values(job, "steps") for step in children(written)] or [job]
    texts = ("\n".join(scalar.value for scalar in scalars(step)) for step in steps)
    return any(_MAKES_RELEASES.search(text) and not _ONLY_A_TRIAL.search(text) for text in texts)


def _events(workflow: Node) -> dict[str, Node]:
    events: dict[str, Node] = {}
    for written in values(workflow, "on"):
        if isinstance(written, dict):
            events |= {name: filters[-1] for name, filters in written.items()}
        else:
            events |= {scalar.value: {} for scalar in scalars(written)}
    return events


def _runs_on_tag(push: Node, tag: str) -> bool:
    if patterns := values(push, "tags"):
        return _matches(patterns, tag)
    if patterns := values(push, "tags-ignore"):
        return not _matches(patterns, tag)
    return not (values(push, "branches") or values(push, "branches-ignore"))


def _matches(patterns: list[Node], tag: str) -> bool:
    """Apply GitHub's filters, of which the last that matches decides."""
    is_matched = False
    for pattern in (scalar.value for scalar in scalars(patterns)):
        try:
            if re.fullmatch("".join(_as_regex(pattern.removeprefix("!"))), tag):
                is_matched = not pattern.startswith("!")
        except re.error:
            # Better to name a workflow too many.
            return True
    return is_matched


def _as_regex(pattern: str) -> Iterator[str]:
    for part in re.findall(r"\*+|\[[\w-]+\]|\\?.", pattern):
        if part.startswith("[") and len(part) > 1:
            yield part
        else:
            yield _FILTER_PARTS.get(part[:2]) or re.escape(part[-1])
