"""Who built a release, for the report."""

from collections.abc import Sequence

from relkit.model.report import Facts
from relkit.provenance.key_bundle import Sealed
from relkit.verify.judge import Verdict

Topic = dict[str, str | tuple[str, ...]]


def build_facts(sealed: Sequence[Sealed], accepted: Sequence[Verdict], *, signature_only: bool) -> Facts:
    """A certificate's word where there is one; a key's holder can only say what they built."""
    releases: list[Topic] = [
        {
            "name": each.name,
            "version": each.version,
            "tag": each.tag,
            "repository": each.repository,
            "commit": each.commit,
        }
        for each in sealed
    ]
    builders = [_builder(each) for each in accepted if each.certificate]
    return merged(
        [
            *({"release": each} for each in releases),
            *({"signed_by" if signature_only else "built_by": each} for each in builders),
        ]
    )


def merged(parts: Sequence[Facts]) -> Facts:
    """Topics that differ between the parts are numbered, so that none hides another."""
    whole: dict[str, Topic] = {}
    for facts in parts:
        for topic, values in facts.items():
            name, number = topic, 1
            while whole.setdefault(name, dict(values)) != values:
                number += 1
                name = f"{topic}_{number}"
    return whole


def _builder(verdict: Verdict) -> Topic:
    assert verdict.certificate
    found = verdict.certificate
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
