import random
from itertools import combinations

import packaging.version
import pytest

from relkit.model.version import Version, version_in_tag
from relkit.system.errors import UsageError

ORDERED = [
    "0.9",
    "1.0.0-dev.3",
    "1.0.0-dev.12+abcdef",
    "1.0.0a1.dev2",
    "1.0.0a1",
    "1.0.0a1.post1",
    "1.0.0-alpha.2",
    "1.0.0-alpha.2.1",
    "1.0.0-alpha.beta",
    "1.0.0-beta",
    "1.0.0-canary.1",
    "1.0.0-nightly.20260101",
    "1.0.0-nightly.20260102",
    "1.0.0-pre.3",
    "1.0.0-preview.1",
    "1.0.0rc2",
    "1.0.0-RC9",
    "1.0.0-rc10",
    "1.0.0-SNAPSHOT",
    "1.0.0",
    "1.0.0.post1.dev1",
    "1.0.0.post1",
    "1.0.0.1",
    "1.10",
]


def test_versions_have_one_order_in_either_spelling():
    assert [str(version) for version in sorted(map(Version.parse, reversed(ORDERED)))] == ORDERED
    assert len(set(map(Version.parse, ORDERED))) == len(ORDERED)


def test_spellings_of_one_version_are_equal():
    spellings = ["1.0b0", "v1.0.0-beta", "1.0.0-b.0", "1.0.0.beta0", "1.0.0-Beta0"]
    assert len(set(map(Version.parse, spellings))) == 1


def test_two_builds_differ_and_neither_is_lower():
    first, second = Version.parse("1.0.0+a"), Version.parse("1.0.0+b")
    assert first != second and first <= second <= first


@pytest.mark.parametrize(
    "text",
    [
        *("1.0.0-1", "1.0.0-post.1", "1.0.0-r1", "1.0.0-REV", "1.0.0-rc.1.dev.2", "1.2.3-4-gabcdef", "3.3a"),
        *("1!2", "", "1.0\n", "١.٠", "1.0.0-", "1.0.0-a..1", "1.0+", "1." + "9" * 19, "1.0-rc." + "9" * 19),
    ],
)
def test_a_version_that_tools_would_order_differently_is_refused(text):
    with pytest.raises(UsageError, match="not a version"):
        Version.parse(text)


def test_a_tag_must_hold_its_pattern_whole():
    assert str(version_in_tag("cli/v1.0.0-rc.1-x", "cli/v{version}-x")) == "1.0.0-rc.1"
    assert version_in_tag("1.0", "1.{version}.0") is None


def test_pep_440_spellings_are_ordered_as_pip_orders_them():
    chance = random.Random(440)

    def spelling():
        numbers = ".".join(chance.choices("012", k=chance.randint(1, 3)))
        labels = [chance.choice(["a", "b", "rc"]), ".post", ".dev"]
        return numbers + "".join(
            label + chance.choice(["0", "2", "10"]) for label in labels if chance.random() < 0.4
        )

    pairs = [
        (Version.parse(text), packaging.version.Version(text)) for text in (spelling() for _ in range(200))
    ]
    for (ours, theirs), (our_other, their_other) in combinations(pairs, 2):
        assert (ours < our_other, ours == our_other) == (theirs < their_other, theirs == their_other)
        assert ours.is_prerelease == theirs.is_prerelease


def test_semver_spellings_are_ordered_as_its_specification_says():
    chance = random.Random(2)
    labels = ["alpha", "beta", "canary", "next", "nightly", "pre", "pre-x", "preview", "rc"]

    def sample():
        numbers = chance.choices([0, 1, 10], k=3)
        if chance.random() < 0.2:
            return Version.parse(".".join(map(str, numbers))), (numbers, 1, [])
        fields = [
            chance.choice(labels),
            *chance.choices([0, 2, 10, "x", "1x", "x-1"], k=chance.randint(1, 3)),
        ]
        text = ".".join(map(str, numbers)) + "-" + ".".join(map(str, fields))
        return Version.parse(text), (numbers, 0, [(isinstance(field, str), field) for field in fields])

    for (version, rank), (other, other_rank) in combinations([sample() for _ in range(200)], 2):
        assert (version < other, version == other) == (rank < other_rank, rank == other_rank)
