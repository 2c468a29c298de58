import platform

import pytest

from tests.packages.projects import ALL_FORMATS, DOCUMENTED, PROGRAM, add_data, compile_c, packaged_project


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """The bytes of the test program, linked statically and dynamically."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        pytest.skip("the packaged programs are for linux-x64")
    folder = tmp_path_factory.mktemp("programs")
    return {
        "static": compile_c(folder / "static", PROGRAM, '-DBUILD="static"', "-static"),
        "dynamic": compile_c(folder / "dynamic", PROGRAM, '-DBUILD="dynamic"'),
    }


@pytest.fixture(scope="session")
def released(compiled, tmp_path_factory):
    """A release in every format, with a dynamic and a static build for this machine."""
    programs = {"linux-x64": compiled["dynamic"], "linux-x64-musl": compiled["static"]}
    programs |= dict.fromkeys(["linux-arm64", "macos-arm64", "windows-x64"])
    project = packaged_project(
        tmp_path_factory.mktemp("released"),
        programs,
        ALL_FORMATS,
        build=DOCUMENTED,
        project={"maintainer": "Acme <dev@acme.example>"},
    )
    project.build()
    return project


@pytest.fixture(scope="session")
def with_data(compiled, tmp_path_factory):
    """A release in every format of a static program that reads files beside itself."""
    project = packaged_project(
        tmp_path_factory.mktemp("with-data"),
        {"linux-x64": compiled["static"]},
        ALL_FORMATS,
        build={"data": ["out/{target}/runtime"]},
    )
    add_data(project)
    project.build()
    return project
