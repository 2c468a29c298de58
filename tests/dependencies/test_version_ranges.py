"""A manifest's range against a locked version."""

import pytest

from relkit.dependencies.ecosystems import CARGO, NPM, PYPI
from relkit.dependencies.version_ranges import admits, from_poetry


@pytest.mark.parametrize(
    ("ecosystem", "wanted", "inside", "outside"),
    [
        (CARGO, "1.2.3", "1.2.3 1.9.0+build", "1.2.2 2.0.0"),
        (CARGO, "0.2", "0.2.0 0.2.9", "0.1.9 0.3.0"),
        (CARGO, "0", "0.9.0", "1.0.0"),
        (CARGO, "^0.0.3", "0.0.3", "0.0.4"),
        (CARGO, "1.2.*", "1.2.7", "1.3.0"),
        (CARGO, ">= 1.2, < 1.5", "1.2.0 1.4.9", "1.1.9 1.5.0"),
        (NPM, "1.2.3", "1.2.3", "1.2.4"),
        (NPM, "~1.2.3", "1.2.9", "1.2.2 1.3.0"),
        (NPM, "~1", "1.9.0", "2.0.0"),
        (NPM, ">1 <=3.1 || 5.x", "2.0.0 3.1.9 5.2.0", "1.9.0 3.2.0 6.0.0"),
        (NPM, "^1.0.0-rc.1", "1.0.0-rc.1 1.0.0-rc.10 1.4.0", "1.0.0-beta.9 1.1.0-rc.1 3.0.0"),
        (NPM, "^1.0.0", "1.0.0", "1.0.0-rc.1 1.1.0-rc.1"),
        (NPM, "1.2 - 4", "1.2.0 4.9.0", "1.1.9 5.0.0"),
        (CARGO, "=0.3.0-alpha.2", "0.3.0-alpha.2", "0.3.0-alpha.1 0.3.0"),
        (PYPI, from_poetry("^0.2.3"), "0.2.3 0.2.9", "0.2.2 0.3"),
        (PYPI, from_poetry("~1.2 || 3.1"), "1.2.5 3.1.0", "1.3 3.1.1"),
        (PYPI, from_poetry(">= 1.2 < 2, != 1.5"), "1.2 1.9", "1.1 1.5 2"),
        (PYPI, from_poetry("^2.0b1"), "2.0b2 2.9", "2.0a1 3"),
        (PYPI, from_poetry("1.*"), "1.9", "2.0"),
        (PYPI, "~=1.2", "1.2 1.9+cpu 1.3rc1", "1.1 2.0"),
    ],
)
def test_a_range_admits_what_its_package_manager_would(ecosystem, wanted, inside, outside):
    versions = f"{inside} {outside}".split()
    assert [each for each in versions if admits(ecosystem, wanted, each)] == inside.split()


@pytest.mark.parametrize("wanted", ["", "*", "latest", "file:../a", "github:a/b#v1"])
def test_what_is_no_plain_range_admits_any_version(wanted):
    assert admits(NPM, wanted, "3.0.0")
