"""Each language reads back the text that its filter was given."""

import random

import pytest

from relkit.render import quoting
from tests.support.commands import run
from tests.support.needs import program

_LETTERS = "".join(map(chr, range(1, 128))) + "'\"\\$`#{}%~-" * 4 + "é‘’‚‛“”\u2028😀"
_random = random.Random(4)
TEXTS = ["", "~", "-n", "%s", "\\", *("".join(_random.choices(_LETTERS, k=n % 12)) + "." for n in range(150))]
SH_PRINT = "printf %s {} | od -An -v -tx1 | tr -d ' \\n'; echo"


@pytest.mark.parametrize(
    ("quote", "interpreter", "print_as_hex"),
    [
        (quoting.sh, "dash", SH_PRINT),
        (quoting.sh, "bash", SH_PRINT),
        (quoting.ruby, "ruby", "puts {}.unpack1('H*')"),
        (quoting.powershell, "pwsh", "[Convert]::ToHexString([Text.Encoding]::UTF8.GetBytes({}))"),
    ],
)
def test_text_survives(ps, quote, interpreter, print_as_hex):
    script = ps.root / "script.ps1"
    script.write_bytes("\n".join(print_as_hex.format(quote(text)) for text in TEXTS).encode("ascii"))
    outcome = ps.run_file(script) if interpreter == "pwsh" else run(program(interpreter), script, cwd=ps.root)
    assert [bytes.fromhex(line).decode() for line in outcome.exits(0).stdout.splitlines()] == TEXTS
