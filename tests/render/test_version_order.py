"""Python, both installers, Homebrew and Scoop put versions in one order."""

import itertools
import random
import re

import pytest

from relkit.model.version import Version, is_version
from relkit.render.package_versions import homebrew_version, is_upgrade_in_homebrew, scoop_version
from tests.support.machines import SHELLS, ShellMachine

LABELS = "dev adhoc alpha a autumn beta b canary nightly pre rc RC snapshot"
EDGES = """0.9 1.0.0-dev 1.0.0.dev2 1.0.0-dev.10 1.0.0-alpha 1.0.0a2 1.0.0-alpha.10 1.0.0b1 1.0.0-beta2
    1.0.0rc1 1.0.0-rc.1 1 1.0.0 1.0.0.0.0.0.0.1 1.2 1.08 1.10 2026.01.09 20260102030405 999999999999999999"""


def usual_version(seeded):
    """A label with a number, or PEP 440's parts, on few enough numbers that most pairs differ only there."""
    numbers = seeded.choice(["1.2", "1.2.0", "1.2.0", "1.2.0.0", "1.2.0.1", "1.10.0"])
    counts = seeded.choices([0, 1, 2, 10, 20260101], k=3)
    if seeded.random() < 0.5:
        return f"{numbers}-{seeded.choice(LABELS.split())}{seeded.choice(['.', ''])}{counts[0]}"
    parts = zip([seeded.choice(["a", "b", "rc"]), ".post", ".dev"], counts, strict=True)
    return numbers + "".join(f"{word}{count}" for word, count in parts if seeded.random() < 0.5)


def usual_versions(count):
    seeded = random.Random(13)
    return [usual_version(seeded) + seeded.choice(["", "", "+abc1", "+5"]) for _ in range(count)]


def any_versions(count):
    seeded = random.Random(18)
    words = [*LABELS.split(), "preview", "x-1", "-", "1a", "a1b", "rc10", "Z9", "0", "007", "12"]
    odd = ["1.2.0-" + ".".join(seeded.choices(words, k=seeded.randint(1, 4))) for _ in range(count)]
    return [*EDGES.split(), *usual_versions(count), *filter(is_version, odd)]


def neighbours(texts):
    """Each version beside the next, both ways round, with whether the first is older."""
    ordered = sorted(map(Version.parse, texts))
    pairs = [*itertools.pairwise(ordered), *itertools.pairwise(reversed(ordered))]
    return [(one.text, other.text, one < other) for one, other in pairs]


@pytest.mark.parametrize("shell", SHELLS)
def test_the_shell_orders_versions_as_relkit_does(tmp_path, site, shell):
    cases = neighbours(any_versions(60 if shell == "dash" else 10))
    checks = "".join(f"is_version {one} && is_older {one} {other}; echo $?\n" for one, other, _ in cases)
    script = site.publish()["install.sh"].replace(b'\nmain "$@"\n', f"\n{checks}".encode())
    printed = ShellMachine(tmp_path / "sh", shell).pipe({"install.sh": script}).exits(0).stdout.split()
    assert [(*case[:2], code == "0") for case, code in zip(cases, printed, strict=True)] == cases


def test_powershell_computes_relkits_sort_key(ps, site):
    versions = any_versions(300)
    keys = ps.call(site.publish(), f"-split '{' '.join(versions)}' | % {{ ConvertTo-Sortable $_ }}").stdout
    assert keys.split() == [Version.parse(text).sort_key for text in versions]


def sign(one, other):
    return (one > other) - (one < other)


def compare_as_homebrew(one, other):
    """A model of Homebrew's rules: only four words precede the end, and a zero beside a word is skipped."""
    ranks = ["alpha", "beta", "pre", "rc"]
    pattern = r"(alpha|beta|pre|rc)([0-9]*)|([0-9]+)|([a-z]+)"
    left, right = (list(re.finditer(pattern, text)) for text in (one, other))

    def value(tokens):
        if not tokens:
            return (1,)
        if tokens[0][1]:
            return (0, ranks.index(tokens[0][1]), int(tokens[0][2] or 0))
        if tokens[0][3]:
            return (3, int(tokens[0][3]))
        return (2, tokens[0][4])

    while left or right:
        values = value(left), value(right)
        if values[0] == values[1]:
            left, right = left[1:], right[1:]
        elif values[0] == (3, 0) and values[1][0] != 3:
            left = left[1:]
        elif values[1] == (3, 0) and values[0][0] != 3:
            right = right[1:]
        elif {values[0][0], values[1][0]} == {0, 2}:
            return sign(left[0][0], right[0][0])
        else:
            return sign(*values)
    return 0


def compare_as_scoop(one, other, mark="-"):
    """A model of Scoop's rules: parts compare as numbers or text, and a further part is higher unless it
    holds one of four words."""
    left, right = (
        [part for part in re.sub("[a-z]+", rf"{mark}\g<0>{mark}", text.replace("+", "-")).split(mark) if part]
        for text in (one, other)
    )
    for first, second in itertools.zip_longest(left, right):
        if first is None or second is None:
            is_prerelease = bool(re.search("alpha|beta|rc|pre", first or second))
            return 1 if (second is None) != is_prerelease else -1
        if "." in first + second:
            order = compare_as_scoop(first, second, ".")
        elif (first + second).isdigit():
            order = sign(int(first), int(second))
        else:
            order = sign(first, second)
        if order:
            return order
    return 0


@pytest.mark.parametrize(
    ("respell", "compare"), [(homebrew_version, compare_as_homebrew), (scoop_version, compare_as_scoop)]
)
def test_respelt_versions_keep_their_order(respell, compare):
    assert compare("1.4.0-dev.1", "1.4.0") == 1
    spelt = {version: respell(version) for version in map(Version.parse, usual_versions(250))}
    pairs = [(spelt[one], spelt[other]) for one, other in itertools.permutations(spelt, 2) if one < other]
    assert [pair for pair in pairs if compare(*pair) != -1] == []


@pytest.mark.parametrize(
    ("version", "homebrew", "scoop"),
    [
        ("1.2.0", "1.2.0", "1.2.0"),
        ("2026.01", "2026.01", "2026.01.0"),
        ("1.2.0-rc.1", "1.2.0-rc.1", "1.2.0-rc.1"),
        ("1.4.0b1", "1.4.0-beta.1", "1.4.0-beta.1"),
        ("1.2.3-nightly.20260101", "1.2.3-pre.nightly.20260101", "1.2.3-pre.nightly.20260101"),
    ],
)
def test_a_version_is_respelt_only_where_needed(version, homebrew, scoop):
    parsed = Version.parse(version)
    assert (homebrew_version(parsed), scoop_version(parsed)) == (homebrew, scoop)


@pytest.mark.parametrize(
    ("old", "new", "is_sure"),
    [
        ("1.2.0-rc.1", "1.2.0", True),
        ("1.2.0", "1.1.0", False),
        ("1.2.0-dev.1", "1.2.0", False),
        ("1.1.0rc1", "1.1.0-rc.2", False),
    ],
)
def test_homebrew_is_trusted_only_with_spellings_that_every_relkit_wrote_alike(old, new, is_sure):
    assert is_upgrade_in_homebrew(Version.parse(old), Version.parse(new)) == is_sure
