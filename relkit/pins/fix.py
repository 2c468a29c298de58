"""`relkit pin`: plans the new bytes of each file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from relkit.model.report import Report, Result, Status
from relkit.pins.change import Change
from relkit.pins.check import nothing_found
from relkit.pins.finder import find_references
from relkit.pins.judge import Verdict, excuse, judge, needs_its_tag
from relkit.pins.references import Action, Image, Local, Reference, Target
from relkit.pins.resolve import resolve
from relkit.pins.rewrite import Pin, rewrite
from relkit.pins.selection import Selection, select
from relkit.pins.survey import Finding
from relkit.system.errors import InputError, RelkitError
from relkit.system.yaml_tree import SIZE_LIMIT, yaml_text


@dataclass(frozen=True)
class Plan:
    changes: tuple[Change, ...]
    report: Report
    """A pass for each reference that the changes pin, and `unchecked` for each that is left unpinned."""


@dataclass(frozen=True)
class _Document:
    selection: Selection
    file: str
    data: bytes
    text: str
    references: list[Reference]

    @cached_property
    def open_verdicts(self) -> dict[Reference, Verdict]:
        """The references that keep a check from passing."""
        verdicts = {
            reference: excuse(judge(reference), self.selection.exceptions, self.file, reference)
            for reference in self.references
            if not isinstance(reference.target, Local)
        }
        return {
            key: verdict
            for key, verdict in verdicts.items()
            if verdict.status in (Status.FAIL, Status.UNCHECKED)
        }


def plan_pins(paths: Sequence[Path]) -> Plan:
    results: list[Result] = []
    documents: list[_Document] = []
    for selection in select(paths):
        results.extend(nothing_found(str(folder)) for folder in selection.empty_folders)
        for file in selection.files:
            try:
                documents.append(_read(selection, file))
            except InputError as error:
                verdict = excuse(Verdict(Status.UNCHECKED, str(error)), selection.exceptions, file)
                results.append(Finding(file, verdict).as_result(selection.prefix))
    answers = resolve(
        reference.target
        for document in documents
        for reference in document.open_verdicts
        if _can_pin(reference)
    )
    results.extend(result for document in documents for result in _results(document, answers))
    changes = (_change(document, answers) for document in documents)
    return Plan(tuple(change for change in changes if change), Report(tuple(results)))


def _read(selection: Selection, file: str) -> _Document:
    data = selection.tree.read(file, SIZE_LIMIT)
    text = yaml_text(data, file)
    return _Document(selection, file, data, text, find_references(text, file))


def _can_pin(reference: Reference) -> bool:
    if isinstance(reference.target, Action):
        return not needs_its_tag(reference.target)
    return isinstance(reference.target, Image) and reference.editable


def _results(document: _Document, answers: Mapping[Target, Pin | RelkitError]) -> Iterator[Result]:
    for reference, before in document.open_verdicts.items():
        answer = answers[reference.target] if _can_pin(reference) else before.detail
        if isinstance(answer, Pin):
            verdict = Verdict(
                Status.PASS, f"{answer.value} ({answer.label})" if answer.label else answer.value
            )
        else:
            verdict = Verdict(Status.UNCHECKED, f"left alone: {answer}")
        yield Finding(document.file, verdict, reference).as_result(document.selection.prefix)


def _change(document: _Document, answers: Mapping[Target, Pin | RelkitError]) -> Change | None:
    wanted = ((item, answers[item.target]) for item in document.open_verdicts if _can_pin(item))
    pins = {reference: answer for reference, answer in wanted if isinstance(answer, Pin)}
    if not pins:
        return None
    byte_order_mark = document.data.removesuffix(document.text.encode())
    after = byte_order_mark + rewrite(document.text, document.references, pins).encode()
    selection = document.selection
    return Change(selection.tree.root / document.file, selection.prefix + document.file, document.data, after)
