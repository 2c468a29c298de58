"""Reads files of one tree, and the local workflows and actions that they call, and judges each reference."""

import posixpath
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from relkit.git.tree import Tree
from relkit.model.report import Result, Status
from relkit.pins.comments import first_words
from relkit.pins.finder import find_references
from relkit.pins.judge import BUILT_FROM_DOCKERFILE, CHECK, Exceptions, Verdict, excuse, judge
from relkit.pins.references import Local, Reference
from relkit.pins.trees import WORKFLOWS, called_file, is_action_file, is_dockerfile
from relkit.system.errors import IncompleteError, InputError
from relkit.system.yaml_tree import SIZE_LIMIT, yaml_text

_SELF_CONTAINED = Verdict(Status.PASS, "names no action, workflow or image from elsewhere")


@dataclass(frozen=True, slots=True)
class Finding:
    file: str
    verdict: Verdict
    reference: Reference | None = None
    """None where the verdict is about the whole file."""
    comment: str | None = None

    def as_result(self, prefix: str = "") -> Result:
        file = prefix + self.file
        subject, line = (self.reference.text, self.reference.place.line) if self.reference else (file, None)
        return Result(CHECK, self.verdict.status, subject, self.verdict.detail, file, line)


def survey(
    tree: Tree, files: Iterable[str], exceptions: Exceptions, *, follow: bool, with_comments: bool = False
) -> Iterator[Finding]:
    """Without `follow`, local calls are left out."""
    pending = deque(files)
    seen = set(pending)
    while pending:
        file = pending.popleft()
        try:
            text = yaml_text(tree.read(file, SIZE_LIMIT), file)
            found = find_references(text, file)
        except (InputError, IncompleteError) as error:
            yield Finding(file, excuse(Verdict(Status.UNCHECKED, str(error)), exceptions, file))
            continue
        references = [reference for reference in found if follow or not isinstance(reference.target, Local)]
        if not references:
            yield Finding(file, _SELF_CONTAINED)
        comments = first_words(text, references) if with_comments else {}
        for reference in references:
            verdict = judge(reference)
            if isinstance(reference.target, Local) and (called := _called(tree, file, reference.target)):
                if is_dockerfile(called):
                    verdict = BUILT_FROM_DOCKERFILE
                else:
                    verdict = Verdict(Status.PASS, f"local; {called} has results of its own")
                    if called not in seen:
                        seen.add(called)
                        pending.append(called)
            yield Finding(
                file, excuse(verdict, exceptions, file, reference), reference, comments.get(reference)
            )


def _called(tree: Tree, caller: str, local: Local) -> str | None:
    # Workflows below the top, as in a template, belong to the folder that holds their .github.
    top, nested, _ = caller.rpartition(f"/{WORKFLOWS}/")
    path = posixpath.join(top, local.path) if nested and not is_action_file(caller) else local.path
    return called_file(tree, path, is_workflow=local.is_workflow)
