import pytest
from hypothesis import given
from hypothesis import strategies as st

from relkit.model.checksums import MOST_FILES, format_sums, is_sums_name, parse_sums
from relkit.model.names import is_flat
from relkit.system.errors import InputError
from tests.support.commands import run

A, B = "ab" * 32, "cd" * 32


@pytest.mark.parametrize(
    "line",
    [
        f"{A}  my é.zip",
        f"{A} my é.zip",
        f"{A}\tmy é.zip",
        f"{A} *my é.zip",
        f"{A}  ./my é.zip",
        f"{A} *./my é.zip",
        f"{A.upper()}  my é.zip\r",
        f"{A}  my é.zip\r{B}  other",
        f"\ufeff{A}  my é.zip",
        f"\n# made by hand\n\n  {A}  my é.zip  \n",
        f"SHA256 (my é.zip) = {A}",
        f"SHA2-256(./my é.zip)= {A.upper()}",
        f"{A}  my é.zip\n{A}  my é.zip",
    ],
)
def test_sums_as_people_have_them(line):
    assert parse_sums(f"{line}\n{B}  other".encode(), "sums") == {"my é.zip": A, "other": B}


@pytest.mark.parametrize("style", ["--text", "--binary", "--tag"])
def test_what_sha256sum_writes(tmp_path, style):
    (tmp_path / "a (1).txt").write_bytes(b"")
    written = run("sha256sum", style, "./a (1).txt", cwd=tmp_path).exits(0).stdout
    assert parse_sums(written.encode(), "sums")["a (1).txt"].startswith("e3b0c442")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "sums is empty"),
        ("# nothing\n", "sums is empty"),
        (f"{A}  a\n{B}  a", "line 2: a is listed twice"),
        (f"{A}  a\n{A[:32]}  b", "line 2: not a SHA-256"),
        (A, "line 1: not a SHA-256"),
        *(
            (f"{A}  {name}", "outside the folder")
            for name in ("../a", "/a", "a/b", "..", "a\\b", "C:a", "a\0")
        ),
    ],
)
def test_bad_sums_name_the_line_and_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_sums(text.encode(), "sums")


def test_the_number_of_files_is_limited():
    with pytest.raises(InputError, match="limit of 10,000"):
        parse_sums(format_sums({str(number): A for number in range(MOST_FILES + 1)}), "sums")


@pytest.mark.parametrize("line", [A + " " * 10**6 + "\r\x0bx", "SHA256 (" + ") = " * 10**6], ids=len)
def test_a_very_long_line_is_refused(line):
    with pytest.raises(InputError, match="line 1"):
        parse_sums(line.encode(), "sums")


@given(
    st.lists(
        st.sampled_from(
            [A, B, " ", "*", "./", "..", "/", "\\", "\n", "\r", "SHA256 (", ") = ", "a", "\0", "é"]
        )
    )
)
def test_any_text_gives_flat_names_or_an_error(parts):
    try:
        digests = parse_sums("".join(parts).encode(), "sums")
    except InputError as error:
        assert str(error).startswith("sums")
    else:
        assert digests and all(map(is_flat, digests))


def test_the_names_of_checksum_files():
    assert all(map(is_sums_name, ["SHA256SUMS", "checksums.txt", "gh_2.1.0_checksums.txt", "sha256sums.txt"]))
    assert not any(map(is_sums_name, ["SHA256SUMS.sig", "checksums.txt.pem", "notchecksums.txt"]))
