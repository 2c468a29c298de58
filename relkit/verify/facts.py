"""Who built a release, for the report."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from relkit.model.report import Facts
from relkit.provenance.key_bundle import Sealed
from relkit.verify.judge import Verdict

if TYPE_CHECKING:
    from relkit.provenance.certificate import Certificate


def build_facts(sealed: Sequence[Sealed], accepted: Sequence[Verdict], *, signature_only: bool) -> Facts:
    """A certificate says who built it; a key's holder can only say what they built."""
    certificates = (each.certificate for each in accepted if each.certificate)
    runs = {(each.signer, each.commit, each.run): each for each in certificates}
    return merged(
        [
            *({"release": each.model_dump(exclude={"development", "dirty"})} for each in sealed),
            *({"signed_by" if signature_only else "built_by": _run(each)} for each in runs.values()),
        ]
    )


def merged(parts: Iterable[Facts]) -> Facts:
    """Topics that differ between the parts are numbered, so that none hides another."""
    variants: dict[str, dict[object, dict[str, str | tuple[str, ...]]]] = {}
    for facts in parts:
        for topic, values in facts.items():
            unnumbered = topic.rstrip("_0123456789")
            variants.setdefault(unnumbered, {})[tuple(values.items())] = dict(values)
    return {
        topic if number == 1 else f"{topic}_{number}": values
        for topic, found in variants.items()
        for number, values in enumerate(found.values(), 1)
    }


def _run(found: "Certificate") -> dict[str, str]:
    facts = {
        "repository": found.repository,
        "workflow": found.workflow,
        "signer": "" if found.signer == found.config else found.signer,
        "ref": found.ref,
        "commit": found.commit,
        "run": found.run,
        "runner": found.runner,
        "time": f"{found.issued:%Y-%m-%dT%H:%M:%SZ}",
    }
    return {label: value for label, value in facts.items() if value}
