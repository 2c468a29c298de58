"""The state of the channels, for a person at a terminal."""

from collections.abc import Sequence

from relkit.publish.channels.state import ChannelState, Move
from relkit.system.console import printable


def render_state(state: ChannelState, names: Sequence[str]) -> str:
    pointers = [
        (name, state.pointer(name).version or "-", state.pointer(name).digest or "")
        for name in dict.fromkeys([*names, *state.channels])
    ]
    withdrawn = [(entry.version, entry.date, entry.reason) for entry in reversed(state.withdrawn)]
    history = [_describe(move) for move in reversed(state.history)]
    tables: dict[str, Sequence[Sequence[str]]] = {
        "Channels": pointers,
        "Withdrawn": withdrawn,
        "History, newest first": history,
    }
    return "\n\n".join("\n".join([title, *_aligned(rows)]) for title, rows in tables.items() if rows)


def _describe(move: Move) -> tuple[str, ...]:
    step = f"{move.previous} -> {move.version or '-'}" if move.previous else move.version or "-"
    return move.date or "", move.action, move.channel, step, move.by or "", move.reason or ""


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The last column, which may be long, is not padded."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    shown = [index for index, width in enumerate(widths[:-1]) if width]
    padded = ([*(row[index].ljust(widths[index]) for index in shown), row[-1]] for row in rows)
    return [printable("  ".join(["", *cells]).rstrip()) for cells in padded]
