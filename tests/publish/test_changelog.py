import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relkit.model.version import Version
from relkit.publish import changelog, notes
from relkit.publish.changelog import changelog_section, find_changelogs
from relkit.system.errors import InputError


def section(folder, text, version="1.2.0"):
    path = folder / "CHANGELOG.md"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return changelog_section(path, Version.parse(version))


@pytest.mark.parametrize(
    "heading",
    [
        "## {}",
        "## [{}] - 2026-01-02",
        "# v{} (2026-01-02)",
        "## Version {}: the café release",
        "## 2026-01-02 – hello {}.",
        "## [{}](https://example.com/compare/v1.2.0...v9.9.9)",
        "## 02.01.2026 - {}",
        "## s3.5tool-{}",
        "{}\n-----",
        "Release {}\n=====",
    ],
)
@pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["LF", "Windows"]
)
def test_the_section_is_found_among_its_look_alikes(tmp_path, heading, saved):
    versions = ["11.2.0", "1.2.0.1", "1.2.0-RC.1", "1.2.0", "1.1.0"]
    text = "".join(f"{heading.format(each)}\n\n### Fixed\n\n- in {each}\n\n" for each in versions)
    assert section(tmp_path, saved(text)) == "### Fixed\n\n- in 1.2.0"
    assert section(tmp_path, saved(text), "1.2.0rc1") == "### Fixed\n\n- in 1.2.0-RC.1"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## 1.2.0\n```sh\n# 1.1.0\n```\n## 1.1.0\nold", "```sh\n# 1.1.0\n```"),
        ("# 1.2.0\nnew\n## [1.1.1](x)\npatch\n# 1.1.0\nold", "new"),
        ("## 1.3.0\n### Upgrading from 1.2.0\nnewer\n## 1.2.0\nnew", "new"),
        ("## 1.2.0\n### Upgrading from 1.1.0\nnew\n## 1.1.0\nold", "### Upgrading from 1.1.0\nnew"),
        ("## 1.2.0\nSee [#7].\n## 1.1.0\n[#6]\n\n[#6]: /6\n[#7]: /7", "See [#7].\n\n[#7]: /7"),
        ("## 1.2.0\n\n## 1.1.0\nold", None),
        ("## Unreleased\nsoon", None),
        ("", None),
    ],
)
def test_where_a_section_starts_and_ends(tmp_path, text, expected):
    assert section(tmp_path, text) == expected


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("1.3.0-nightly.20260101", "soon"),
        ("1.3.0-Canary.1+Ab", "canary"),
        ("1.3.0", None),
        ("1.2.0.post1", "post"),
        ("1.2.0+Two", "second build"),
        ("1.2.0+three", "final"),
        ("1.2.0", "final"),
    ],
)
def test_any_kind_of_version_finds_its_section(tmp_path, version, expected):
    text = "## [Unreleased]\nsoon\n## 1.3.0-Canary.1\ncanary\n## 1.2.0.post1\npost\n"
    assert section(tmp_path, text + "## 1.2.0+Two\nsecond build\n## 1.2.0\nfinal", version) == expected


def test_the_file_is_found_in_any_case(tmp_path):
    assert find_changelogs(tmp_path) == []
    for name in ("NEWS", "ChangeLog.md"):
        (tmp_path / name).touch()
        assert find_changelogs(tmp_path)[0].name == name


def test_a_file_that_cannot_be_read_is_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"CHANGELOG\.md, line 2: not UTF-8"):
        section(tmp_path, "## 1.2.0\ncafé".encode("cp1252"))
    monkeypatch.setattr(changelog, "CHANGELOG_LIMIT", 3)
    with pytest.raises(InputError, match="larger than the limit"):
        section(tmp_path, "## 1.2.0")


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*"#-=[]:>`\n\r \0\t\u2028é", "1.2.0", "## ", "```", "[a]: b", "9" * 30])))
def test_any_text_gives_a_section_or_none(tmp_path, pieces):
    found = section(tmp_path, "".join(pieces))
    assert found is None or (found.strip() and "1.2.0" in pieces)


def test_a_long_section_is_cut_and_a_missing_one_is_said(plain, monkeypatch):
    monkeypatch.setattr(notes, "LONGEST_CHANGES", 5)
    plain.publish("1.0.0").exits(0)
    assert "The rest is in CHANGELOG" in plain.github.latest.body
    assert "no section for 1.2.0" in plain.publish("1.2.0", "--dry-run").exits(0).stderr
