"""The actions that generated workflows use, and the updates to their pins that regenerating keeps."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

# Each commit is the one that the action's own tag names.
PINS = {
    "actions/attest": "1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2",
    "actions/checkout": "3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1",
    "actions/download-artifact": "3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1",
    "actions/setup-go": "b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0",
    "actions/setup-node": "820762786026740c76f36085b0efc47a31fe5020 # v7.0.0",
    "actions/setup-python": "5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0",
    "actions/upload-artifact": "bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0",
}

# It leaves out the action's name, or Dependabot would rewrite it along with the pin.
_MARK = "# relkit.toml asks for @"
_PINNED_LINE = re.compile(
    rf"^(?: *{re.escape(_MARK)}(?P<asked>\S+)\n)?"
    r" *(?:- )?uses: (?P<action>[^@\s]+)@(?P<pin>(?:[0-9a-f]{40}|sha256:[0-9a-f]{64})(?: +#[ -~]*)?)$",
    re.MULTILINE,
)


def pinned(action: str) -> str:
    return f"{action}@{PINS[action]}"


@dataclass(frozen=True)
class KeptPins:
    """What Dependabot or `relkit pin` made of the pins in a generated workflow."""

    raised: Mapping[str, str]
    """relkit's own actions, where a later version than its own is pinned."""
    configured: Mapping[tuple[str, str], str]
    """The config's actions, by their name and the ref that the config asked for at the time."""

    @classmethod
    def read(cls, workflow: str) -> "KeptPins":
        lines = list(_PINNED_LINE.finditer(workflow))
        raised = {
            line["action"]: line["pin"]
            for line in sorted(lines, key=lambda line: _version(line["pin"]))
            if not line["asked"]
            and line["action"] in PINS
            and _version(line["pin"]) > _version(PINS[line["action"]])
        }
        return cls(raised, {(line["action"], line["asked"]): line["pin"] for line in lines if line["asked"]})

    def own(self, action: str) -> str:
        return f"{action}@{self.raised.get(action, PINS[action])}"

    def for_config(self, uses: str) -> tuple[str | None, str]:
        """The comment that records what the config asks for, and the value to write below it."""
        action, _, pin = uses.partition("@")
        asked = pin.partition(" ")[0]
        if not asked:
            return None, uses
        return f"{_MARK}{asked}", f"{action}@{self.configured.get((action, asked), pin)}"


def _version(pin: str) -> tuple[int, ...]:
    match = re.search(r"# *v?([0-9]{1,9}(?:\.[0-9]{1,9})*)$", pin)
    return tuple(map(int, match[1].split("."))) if match else ()
