"""Each format's own tool orders the respelt versions as relkit orders the originals."""

import json
import random
from itertools import pairwise
from pathlib import Path

import packaging.version
import pytest

from relkit.model.version import Version, is_version
from relkit.release.packagers.versions import image_tag, npm_version, system_version, wheel_version
from relkit.system.errors import UsageError
from tests.support import needs
from tests.support.commands import run

NUMBERS = ["1", "1.0.0", "1.0.0.1", "1.0.1", "1.10"]
LABELS = ["dev", "alpha", "beta", "canary", "nightly", "pre", "pre-x", "preview", "rc", "rc2", "RC10"]
FIELDS = ["0", "1", "2", "10", "20260101", "a", "ab", "a-b", "1a", "10a", "2a", "a1b", "z"]
PEP_440 = ["", "a1", "b2", "rc1", "rc1.dev2", "rc1.post1", "rc1.post1.dev1", ".dev3", ".post1", ".post1.dev0"]


def ascending_pairs(texts):
    versions = sorted({Version.parse(text) for text in texts if is_version(text)})
    assert len(versions) > 20
    return list(pairwise(versions))


def semver_texts(numbers):
    chance = random.Random(1)
    for _ in range(400):
        suffix = [chance.choice(LABELS), *chance.choices(FIELDS, k=chance.randrange(4))]
        yield f"{chance.choice(numbers)}-{'.'.join(suffix)}"


def pep_440_texts():
    return [numbers + suffix for numbers in NUMBERS for suffix in PEP_440]


@pytest.fixture(scope="module")
def system_pairs():
    pairs = ascending_pairs([*semver_texts(NUMBERS[:3]), *pep_440_texts()])
    return [(system_version(lower), system_version(higher)) for lower, higher in pairs]


def test_dpkg_agrees(system_pairs):
    script = 'while read -r a b; do "$0" --compare-versions "$a" lt "$b" || echo "$a $b"; done'
    lines = "".join(f"{lower} {higher}\n" for lower, higher in system_pairs)
    assert run("sh", "-c", script, needs.program("dpkg"), stdin=lines).exits(0).output == ""


def test_rpm_agrees(system_pairs):
    checks = [f"--eval=%{{lua:print(rpm.vercmp('{lower}', '{higher}'))}}" for lower, higher in system_pairs]
    answers = run(needs.program("rpm"), *checks).exits(0).stdout.split()
    assert [pair for pair, answer in zip(system_pairs, answers, strict=True) if answer != "-1"] == []


def test_npm_agrees():
    pairs = ascending_pairs([*semver_texts(NUMBERS[:2]), "1", "1.0rc1", "1.0.dev3", "1.0b2", "1.1"])
    spelt = [(npm_version(lower), npm_version(higher)) for lower, higher in pairs]
    npm = Path(needs.program("npm")).resolve().parent
    script = """const semver = require(require.resolve("semver", {paths: [process.argv[1]]}));
        const pairs = JSON.parse(require("fs").readFileSync(0));
        console.log(pairs.filter(([a, b]) => semver.valid(a) !== a || !semver.lt(a, b)));"""
    assert run(needs.program("node"), "-e", script, npm, stdin=json.dumps(spelt)).exits(0).stdout == "[]\n"


def test_pip_agrees():
    for lower, higher in ascending_pairs([*pep_440_texts(), "1.0.0-beta.3", "1.0.0-rc", "1.0.0-dev.4"]):
        assert packaging.version.Version(wheel_version(lower)) < packaging.version.Version(
            wheel_version(higher)
        )


def test_every_wheel_version_is_in_its_normal_form():
    for version, _ in ascending_pairs(semver_texts(NUMBERS)):
        assert str(packaging.version.Version(wheel_version(version))) == wheel_version(version)


@pytest.mark.parametrize(
    ("text", "spellings"),
    [
        ("1.2.0", ("1.2.0", "1.2.0", "1.2.0", "1.2.0")),
        ("1.2.0-rc.1", ("1.2.0~rc1", "1.2.0-rc.1", "1.2.0rc1", "1.2.0-rc.1")),
        ("1.2b3", ("1.2.0~beta3", "1.2.0-beta.3", "1.2b3", "1.2b3")),
        ("1.2.0-nightly.5", ("1.2.0~nightly5", "1.2.0-nightly.5", "1.2.0.dev5", "1.2.0-nightly.5")),
        ("1.2.0-dev.12+abc", ("1.2.0~~dev12", "1.2.0-0.dev.12", "1.2.0.dev12", "1.2.0-dev.12_abc")),
    ],
)
def test_the_documented_spellings(text, spellings):
    spellers = (system_version, npm_version, wheel_version, image_tag)
    assert tuple(spell(Version.parse(text)) for spell in spellers) == spellings


@pytest.mark.parametrize("text", ["1.2.3.4", "1.0.post1", "1.0rc1.dev2", "9007199254740992.0.0"])
def test_npm_refuses_what_semver_cannot_order(text):
    with pytest.raises(UsageError, match="npm has no version"):
        npm_version(Version.parse(text))
