from itertools import pairwise, product
from random import Random

import pytest
import semver

from relkit.dependencies.ecosystems import MAVEN, NPM, NUGET, PACKAGIST, RUBYGEMS, version_key
from relkit.dependencies.version_ranges import admits


@pytest.mark.parametrize(
    ("ecosystem", "ascending"),
    [
        (
            MAVEN,
            "1-a1=1-alpha-1 1-beta 1.0.M2 1-RC1=1.CR1 1-SNAPSHOT "
            "1=1.0.0.RELEASE=1.Final 1-sp 1-jre 1-1 1.0.1 1.9 1.10",
        ),
        (RUBYGEMS, "0.9 1.a=1.0.0.a 1.0.beta2 1.0.beta10 1.0-rc=1.pre.rc 1=1.0.0 1.0.0.1 1.10"),
        (NUGET, "1.0.0-2 1.0.0-10 1.0-ALPHA=1.0-alpha 1.0-alpha.1 1=1.0.0.0=1.0+build 1.0.0.1 1.10"),
        (
            PACKAGIST,
            "1.0-dev 1.0a1=1.0.0-alpha.1 1.0-beta2 1.0-RC1 v1.0=1.0.0.0 1.0-p1=1.0-patch1 1.0.0.1 1.10",
        ),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_order(ecosystem, ascending):
    steps = [[version_key(ecosystem, version) for version in step.split("=")] for step in ascending.split()]
    assert all(lower[0] < higher[0] for lower, higher in pairwise(steps))
    assert all(key == step[0] for step in steps for key in step)


def test_semver_is_read_and_ordered_as_the_semver_package_does():
    numbers = "0 1 v1 1.0 1.0.0 1.2.10 1.10.2 01.0.0 1.00 1.0.0.0 1..0 \u0661"
    prereleases = " -0 -2 -10 -01 -0a -A -a -a.1 -a.b -a-b -- - -a..b a"
    builds = ["", "+1", "+001.b", "+", "+a..b", "\n"]
    valid = []
    for text in map("".join, product(numbers.split(), prereleases.split(" "), builds)):
        try:
            valid.append((text, semver.Version.parse(text.removeprefix("v"), optional_minor_and_patch=True)))
        except ValueError:
            assert version_key(NPM, text) is None, text
    assert len(valid) > 200
    random = Random(0)
    for (one, first), (other, second) in (random.sample(valid, 2) for _ in range(5000)):
        ours = version_key(NPM, one), version_key(NPM, other)
        assert (ours[0] < ours[1], ours[0] == ours[1]) == (first < second, first == second), (one, other)


@pytest.mark.parametrize(
    ("ecosystem", "wanted", "inside", "outside"),
    [
        (RUBYGEMS, "~> 1.2", "1.9", "2.0"),
        (RUBYGEMS, "~> 1.2.3,!= 1.2.5", "1.2.4", "1.2.5"),
        (RUBYGEMS, "1.2", "1.2.0", "1.2.1"),
        (PACKAGIST, "^0.3|~2.1.0", "v2.1.7", "0.4.0"),
        (PACKAGIST, "1.2.*", "1.2.9", "1.3.0"),
        (PACKAGIST, "^2.0@beta", "2.0.0-beta1", "1.9"),
        (PACKAGIST, ">=1 <2", "1.5", "2.0"),
        (NUGET, "1.2", "1.2.0", "1.3.0"),
        (NUGET, "[1.0, 2.0)", "1.0", "2.0"),
        (NUGET, "[1.0]", "1.0.0", "1.1"),
        (MAVEN, "1.2", "1.3", "1.1"),
    ],
)
def test_ranges(ecosystem, wanted, inside, outside):
    assert admits(ecosystem, wanted, inside)
    assert not admits(ecosystem, wanted, outside)
