"""What the publishing commands tell a person at a terminal, and the later steps of an Actions job."""

from collections.abc import Mapping, Sequence

from relkit.publish.state import ChannelState, Move, UnknownAction
from relkit.system.console import printable
from relkit.verify.run import VerifiedRelease

Row = Sequence[str]


def release_outputs(release: VerifiedRelease) -> dict[str, str]:
    """Return the step outputs that describe a release."""
    manifest = release.manifest
    return {
        "version": manifest.version,
        "tag": manifest.tag,
        "commit": manifest.commit,
        "digest": release.digest,
        "url": manifest.url,
    }


def render_state(state: ChannelState, channels: Sequence[str], aliases: Mapping[str, str]) -> str:
    """Return the pointers, the withdrawals and the history, each as a table."""
    pointers = []
    for channel in dict.fromkeys([*channels, *state.channels]):
        pointer, label = state.pointer(channel), channel
        if further_names := [alias for alias, target in aliases.items() if target == channel]:
            label = f"{channel} ({', '.join(further_names)})"
        pointers.append((label, pointer.version or "-", pointer.digest or ""))
    tables: dict[str, Sequence[Row]] = {
        "Channels": pointers,
        "Withdrawn": [(entry.version, entry.date, entry.reason) for entry in reversed(state.withdrawn)],
        "History, newest first": [_history_row(entry) for entry in reversed(state.history)],
    }
    return "\n\n".join("\n".join([title, *_aligned(rows)]) for title, rows in tables.items() if rows)


def _history_row(entry: Move | UnknownAction) -> Row:
    if isinstance(entry, UnknownAction):
        return "", entry.action, "", "", "", "(from a later relkit)"
    step = entry.version or "-"
    if entry.previous:
        step = f"{entry.previous} -> {step}"
    return entry.date or "", entry.action, entry.channel, step, entry.by or "", entry.reason or ""


def _aligned(rows: Sequence[Row]) -> list[str]:
    """Pad each column but the last, which may be long, and drop those that are empty."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for *cells, last in rows:
        padded = [cell.ljust(width) for cell, width in zip(cells, widths, strict=False) if width]
        lines.append(printable("  ".join(["", *padded, last]).rstrip()))
    return lines
