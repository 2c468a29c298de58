"""Damaged and hostile files give an inventory or an error that names the file, never a crash."""

import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relkit.dependencies.formats import format_of, read_inventory
from relkit.git.tree import FILE_LIMIT
from relkit.model.spdx import spdx_expression
from relkit.system.errors import InputError
from tests.support.locks import SHA, cargo_lock, crate, cyclonedx, npm_lock, read, versions
from tests.support.needs import shared_data
from tests.support.projects import to_toml

SAMPLES = {
    "Cargo.lock": cargo_lock(
        crate("a", needs=["b"], source=None), crate("b", source=f"git+https://g/b?rev=1#{SHA}")
    ),
    "Cargo.toml": 'package.name = "a"\ndependencies.b = { workspace = true }\nworkspace.dependencies.b = "1"',
    "uv.lock": """version = 1
        [[package]]
        name = "a"
        version = "1"
        source = { registry = "https://i" }
        dependencies = [{ name = "a", extra = ["x"] }]
        optional-dependencies.x = [{ name = "a" }]
        wheels = [{ hash = "sha256:0" }]""",
    "poetry.lock": """metadata.lock-version = "2"
        [[package]]
        name = "a"
        version = "1"
        groups = ["main"]
        files = [{ hash = "sha256:0" }]
        source = { type = "git", url = "u" }""",
    "pylock.toml": """lock-version = "1.0"
        created-by = "t"
        [[packages]]
        name = "a"
        version = "1"
        marker = "os_name == 'nt'"
        dependencies = [{ name = "a" }]
        archive = { url = "https://f/a.zip", hashes = { sha256 = "0" } }""",
    "pyproject.toml": 'project = { name = "a", dependencies = ["b @ git+https://g/b@c"], dynamic = [] }',
    "package-lock.json": npm_lock(
        {"a": {"resolved": "https://r/a/-/a-1.tgz", "integrity": "sha1-AA==", "license": "MIT"}}
    ),
    "package.json": '{"dependencies": {"a": "1"}}',
    "bom.json": cyclonedx(
        {
            "bom-ref": "a",
            "name": "a",
            "purl": "pkg:npm/a@1?vcs_url=g",
            "licenses": [{"license": {"id": "MIT"}}],
        },
        dependencies=[{"ref": "a", "dependsOn": ["a"]}],
    ),
    "go.mod": "module a\ngo 1.21\nrequire (\n b v1.0.0 // indirect\n)\nreplace b => c v2.0.0\n",
    "requirements.txt": "-i https://i\n-r x\n-e git+https://g/a@b#egg=a\n"
    "b[c]==1 ; os_name == 'nt' \\\n --hash=a:0\n",
}
ODD_VALUES = [0, True, "", "x", "git+#", "pkg:npm/@", "https://[", [], [0], [[]], [{}], {}, {"x": 0}]


class OneFile:
    def __init__(self, data):
        self.data = data

    def is_file(self, _path):
        return False

    def read(self, path):
        if path.name not in SAMPLES:
            raise InputError(f"{path} is missing")
        return self.data


def attempt(name, data):
    path = Path("/lockfiles") / name
    try:
        inventory = read_inventory(path, format_of(path), OneFile(data))
    except InputError as error:
        assert name in str(error)
    else:
        assert all(each.subject for each in inventory.packages)


def variations(value, odd_values):
    """The value with each of its parts in turn replaced by each odd value."""
    yield from odd_values
    if isinstance(value, dict):
        yield from (value | {key: odd} for key in value for odd in variations(value[key], odd_values))
    elif isinstance(value, list):
        yield from (
            [*value[:at], odd] for at, item in enumerate(value) for odd in variations(item, odd_values)
        )


@pytest.mark.parametrize("name", [name for name in SAMPLES if name.endswith(".json")])
def test_every_wrong_shape_in_json(name):
    for document in variations(
        json.loads(SAMPLES[name]), [*ODD_VALUES, None, "\ud800", {"\ud800": {"version": "1"}}]
    ):
        attempt(name, json.dumps(document).encode())


@pytest.mark.parametrize("name", [name for name in SAMPLES if name.endswith((".toml", ".lock"))])
def test_every_wrong_shape_in_toml(name):
    for document in variations(tomllib.loads(SAMPLES[name]), ODD_VALUES):
        if isinstance(document, dict):
            attempt(name, to_toml({"top": document}).removeprefix("[top]").encode())


@settings(max_examples=400)
@given(
    st.sampled_from(sorted(SAMPLES)),
    st.integers(0, 300),
    st.integers(0, 8),
    st.text('"\\()[]#@=>/:\n -\0é', max_size=4),
)
def test_spliced_text(name, start, length, inserted):
    sample = SAMPLES[name]
    start %= len(sample)
    attempt(name, (sample[:start] + inserted + sample[start + length :]).encode())


@given(
    st.lists(
        st.sampled_from(["MIT", "GPL-2.0+", "OR", "AND", "WITH", "(", ")", "/", "::", "LicenseRef-", "é", ""])
    )
)
def test_any_licence_text(words):
    expression = spdx_expression(" ".join(words))
    assert expression is None or spdx_expression(expression) == expression


@pytest.mark.parametrize(
    "name", [name for name in SAMPLES if name != "requirements.txt" and ".toml" not in name]
)
@pytest.mark.parametrize(
    "content", [b"", b"\xff\x00\xfe", b"a = " + b"[" * 100_000], ids=["empty", "binary", "deep"]
)
def test_an_empty_or_foreign_file_is_an_error(tmp_path, name, content):
    with pytest.raises(InputError, match=name):
        read(tmp_path, {name: content})


@pytest.mark.parametrize(
    "name",
    [
        "cargo-old/Cargo.lock",
        "go/go.mod",
        "npm/package-lock.json",
        "poetry/poetry.lock",
        "pylock/pylock.toml",
        "uv/uv.lock",
    ],
)
def test_a_bom_and_crlf_change_nothing(tmp_path, name):
    clean = shared_data(f"locks/{name}").read_bytes()
    expected = read(tmp_path, {name: clean})
    assert versions(expected)
    assert read(tmp_path, {name: b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n")}) == expected


def test_limits(tmp_path):
    chain = {f"requirements{n or ''}.txt": f"-r requirements{n + 1}.txt\n" for n in range(120)}
    assert "limit of 100 files" in read(tmp_path, chain).skipped[0].reason
    with pytest.raises(InputError, match="line 1: longer than the limit"):
        read(tmp_path, {"requirements.txt": "a" * 300_000})
    with pytest.raises(InputError, match="longer than the limit"):
        read(tmp_path, {"package-lock.json": npm_lock({"a/" * 3000: {}})})
    with (tmp_path / "go.sum").open("wb") as sparse:
        sparse.truncate(FILE_LIMIT + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        read(tmp_path, {"go.mod": SAMPLES["go.mod"]})


def test_a_go_mod_that_go_would_read_as_one_line_is_an_error(tmp_path):
    with pytest.raises(InputError, match="line 1"):
        read(tmp_path, {"go.mod": SAMPLES["go.mod"].replace("\n", "\r")})


@pytest.mark.parametrize("line", ["a==1", "a>=1", "-c limits.txt"])
def test_a_marker_that_cannot_be_written_back_is_skipped(tmp_path, line):
    marker = r"; os_name != '\x22\x27'"
    files = {
        "requirements.txt": line if line.startswith("-") else line + marker,
        "limits.txt": f"a<2{marker}",
    }
    assert read(tmp_path, files).packages


@pytest.mark.parametrize("name", [name for name in SAMPLES if name.endswith((".toml", ".lock"))])
def test_a_key_with_thousands_of_dots_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="limit of 32 parts"):
        read(tmp_path, {name: "a." * 40_000 + "a = 1\n"})


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"Cargo.lock": cargo_lock(*[crate("a", needs=["a"])] * 101)}, "limit of 100 entries"),
        ({"package-lock.json": npm_lock({"a/" * 200: {}})}, "deeper than the limit"),
        ({"requirements.txt": "# coding: punycode\na==1\n"}, "UTF-8"),
        ({"requirements.txt": "-f https://f\n" * 101}, "limit of 100 indexes"),
        ({"requirements.txt": "", "uv.toml": "[[index]]\n" * 101}, "limit of 100 indexes"),
        ({"tool.py": f"# /// script\n# {'a.' * 40_000}a = 1\n# ///\n"}, "limit of 32 parts"),
    ],
)
def test_small_files_that_would_cost_much_are_refused(tmp_path, files, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, files)
