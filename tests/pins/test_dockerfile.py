"""Each Dockerfile is written once, with `<>` where a digest belongs."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relkit.pins.check.judge import judge
from relkit.pins.fix.rewrite import Pin, rewrite_dockerfile
from relkit.pins.parse.dockerfile import find_images
from relkit.system.errors import InputError
from tests.support.commands import relkit
from tests.support.repositories import commit, write_files
from tests.support.workflows import CI, DIGEST, check, statuses, workflow

ACTION = "runs:\n  using: docker\n  image: {}\n"
CASES = [
    ("FROM node:latest<>", ["node:latest"]),
    ("  from\tnode<>  as  build\nFROM Build\nFROM scratch", ["node"]),
    ("FROM node<> AS node\nFROM later<>\nFROM node AS later", ["node", "later"]),
    ("FROM --platform=$BUILDPLATFORM ghcr.io/a/b:1<> AS a", ["ghcr.io/a/b:1"]),
    ('FROM "node:20<>"', ["node:20"]),
    ("FROM \\\n  # a comment\n\n  no\\\nde:20<> \\  \n  AS a", ["node:20"]),
    ("# FROM a\nFROM b<>\nRUN echo \\\nFROM c", ["b"]),
    ("FROM a<>\nRUN echo \\\\\nFROM b<>", ["a", "b"]),
    ("# escape=`\nFROM a<>\nRUN dir c:\\\nFROM `\n b<>", ["a", "b"]),
    ("# a comment\n# escape=`\nFROM a<>\nRUN echo `\nFROM b<>", ["a", "b"]),
    ("# syntax=docker/dockerfile:1<>\nFROM scratch", ["docker/dockerfile:1"]),
    ("#!/bin/build\n#check=skip=all\n#  Syntax = a/b<> \nFROM scratch", ["a/b"]),
    ("\n# syntax=only/a-comment\nFROM scratch", []),
    ("ARG BASE=node:20<>\nFROM $BASE\nFROM ${BASE}", ["node:20"]),
    ('ARG A=1 BASE="node:2$A<>"\nARG BASE\nFROM ${BASE}', ["node:21"]),
    ("ARG BASE=node:20\nFROM ${BASE}<>\nFROM ${BASE}-slim<>", ["node:20", "node:20-slim"]),
    ("ARG V=20\nFROM node:${V}<>\nARG V=22\nFROM node:$V<>", ["node:20", "node:20"]),
    ("ARG V\nARG R=\nFROM ${R:+$R/}x\n", None),
    ("ARG V\nARG E=\nFROM a${E-b}${E:+c}:${V:-20}<>", ["a:20"]),
    ("ARG STAGE=one\nFROM scratch AS one\nFROM $STAGE", []),
    ("FROM node:20-$TARGETARCH", None),
    ("ARG A=$TARGETOS\nFROM ${A:+x}", None),
    ("ARG A=a:1\nFROM ${A%:*}", None),
    ("FROM scratch\nCOPY --from=$A / /", None),
    ("FROM scratch AS a\nFROM a\nCOPY --from=A / /\nCOPY --from=0 / /\nCOPY a --from=b /", []),
    ("FROM scratch\nCOPY --link \\\n  --from='a/b:1<>' / /\nONBUILD COPY --from=c<> / /", ["a/b:1", "c"]),
    (
        'FROM scratch AS s\nRUN --mount=from=a<> --mount=type=cache,From=b:1<>,dst=/b --mount="from=s" x',
        ["a", "b:1"],
    ),
    ("FROM a<>\nRUN <<EOF python\nfrom b import c\nEOF\nFROM d<>", ["a", "d"]),
    ("FROM a<>\nCOPY <<-'ONE' <<TWO /\n\tFROM b\n\tONE\n\tTWO\nFROM c \\\nTWO\nFROM d<>", ["a", "d"]),
    ('FROM a<>\nRUN echo "x <<EOF" $((1<<2)) <<<EOF\nFROM b<>', ["a", "b"]),
]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(("marked", "images"), CASES)
def test_every_image_that_the_build_pulls_is_found_and_pinned(marked, images, ending):
    marked = marked.replace("\n", ending)
    text = marked.replace("<>", "")
    found = find_images(text, "Dockerfile")
    if images is None:
        assert [judge(image).status for image in found] == ["unchecked"]
        return
    assert [(image.text, judge(image).status) for image in found] == [(name, "fail") for name in images]
    pinned = rewrite_dockerfile(text, dict.fromkeys(found, Pin(DIGEST)))
    assert pinned == marked.replace("<>", f"@{DIGEST}")
    assert [image.text for image in find_images(pinned, "Dockerfile")] == [
        f"{name}@{DIGEST}" for name in images
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no FROM"),
        ("FROM\n", "line 1: write it as FROM IMAGE"),
        ("FROM scratch\nINCLUDE+ other\n", "line 2: INCLUDE+ is no instruction"),
        ("// syntax=a/b\nFROM scratch\n", "line 1: // is no instruction"),
        ("FROM scratch\nRUN <<EOF\nFROM node\n", "line 2: the here-document EOF never ends"),
        ("FROM scratch\n".encode("utf-16"), "save the file as UTF-8"),
        ("FROM scratch\n" + "#" * 300_000, "larger than the limit of 256 KiB"),
        ("ARG A=aa\n" + "ARG A=$A$A\n" * 99 + "FROM $A\n", "known only when the image is built"),
        (None, "not among the repository's files"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_dockerfile_that_cannot_be_read_is_unchecked(tmp_path, text, cause):
    write_files(tmp_path, {"action.yml": ACTION.format("Dockerfile")})
    if text is not None:
        write_files(tmp_path, {"Dockerfile": text})
    assert cause in check(tmp_path).exits(3).json["results"][-1]["detail"]


def test_a_docker_action_fails_until_pin_has_pinned_its_dockerfile(tmp_path, registry):
    digest = registry.push("library/node", "latest")
    dockerfiles = ["bare/Dockerfile", "ci/lint.Dockerfile"]
    files = {
        CI: workflow("./bare"),
        "lint/action.yml": ACTION.format("../ci/lint.Dockerfile"),
        "app/Dockerfile": "FROM of-no-action\n",
    }
    commit(tmp_path, files | dict.fromkeys(dockerfiles, "\ufeff# é\r\nFROM node:latest\r\n".encode()))
    results = check(tmp_path).exits(1).json["results"]
    assert [(result["file"], result["line"]) for result in results if result["status"] == "fail"] == [
        (name, 2) for name in dockerfiles
    ]
    for named in ("lint/action.yml", "bare/Dockerfile"):
        assert ("node:latest", "fail") in statuses(check(tmp_path, named))
    assert "Pinned 2 references in 2 files" in relkit("pin", cwd=tmp_path).exits(0).stdout
    for name in dockerfiles:
        assert (tmp_path / name).read_bytes() == f"\ufeff# é\r\nFROM node:latest@{digest}\r\n".encode()
    assert {status for _, status in statuses(check(tmp_path).exits(0))} == {"pass"}


def test_a_workflow_that_is_named_like_a_dockerfile_is_a_workflow(tmp_path):
    write_files(tmp_path, {".github/workflows/dockerfile.yml": workflow("a/b@v1")})
    assert statuses(check(tmp_path, ".github/workflows/dockerfile.yml")) == [("a/b@v1", "fail")]


_NOISE = st.sampled_from([*"\n\r\t '\"\\`#$,={}", "\\\n", "<<", "--", "FROM ", "ARG ", "ONBUILD "])


@settings(max_examples=300)
@given(st.sampled_from(CASES), st.lists(st.tuples(st.integers(0, 80), st.integers(0, 3), _NOISE), max_size=3))
def test_a_damaged_dockerfile_is_read_or_refused_by_name(case, edits):
    text = case[0].replace("<>", "")
    for place, length, noise in edits:
        text = text[:place] + noise + text[place + length :]
    try:
        found = find_images(text, "Dockerfile")
    except InputError as error:
        assert str(error).startswith("Dockerfile")
    else:
        assert all(0 <= image.place.start < image.place.end <= len(text) for image in found)
