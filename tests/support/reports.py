"""Reports to render."""

from hypothesis import strategies as st

from relkit.model.report import Report, Result, Status

MIXED = Report(
    (
        Result("checksum", Status.PASS, "hello.zip", "matches"),
        Result("pin", Status.FAIL, "a/b@v1", "not pinned", "my dir/ci.yml", 12),
        Result("signature", Status.UNCHECKED, "sha256:abc", "no verifier"),
        Result(
            "advisory",
            Status.IGNORED,
            "pkg:pypi/flask@2.0.1",
            "no upgrade path",
            "uv.lock",
            ids=("PYSEC-2023-62", "CVE-2023-30861"),
        ),
        Result("pin", Status.WARN, "c/d@abc", "the comment has drifted", "ci.yml", 9),
    ),
    not_asked=("the pins (--source)",),
    facts={"built_by": {"source_ref": "refs/tags/v1"}},
)

_PIECES = [
    *"\n\r\x00\x85\u2028\udcff |\\`*_~$#&%,:=<>![]()aé",
    *("\x1b[2J", "::error::", "##[error]", "%0A", ",line=1", "<img src=a>", "[a](b)", "&lt;", "<!--", "```"),
]
hostile_text = st.lists(st.sampled_from(_PIECES), min_size=1, max_size=8).map("".join)


def hostile_report(text):
    """With the text in every field that comes from outside."""
    return Report((Result("pin", Status.FAIL, text, text, text, 3),), (text,), {"trust": {"key": text}})
