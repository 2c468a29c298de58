"""Each style is written twice, before and after pinning, so the expected bytes owe nothing to relkit."""

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from relkit.pins.fix.rewrite import Pin, rewrite_yaml
from relkit.pins.parse.references import Action
from relkit.pins.parse.workflow import find_references, first_words
from tests.support.workflows import CI, DIGEST, SHA, workflow

# VALUE is the reference, and NOTE the place of its comment.
STEPS = [
    "- uses: VALUENOTE",
    "- uses:    VALUENOTE   ",
    "- uses: 'VALUE'NOTE\t# uses: a/b@v1",
    '- "uses": "VALUE"NOTE # keep ✓',
    "- uses: # a/b@v1\n    VALUENOTE",
    "- uses: &anchor VALUENOTE\n- uses: *anchor",
    "- uses: &anchor\n    !!str VALUENOTE",
    "- &anchor\n  uses: VALUENOTE\n- *anchor",
    "- ? uses\n  : VALUENOTE",
    "- uses: >-NOTE\n    VALUE",
    "- uses: |NOTE # about VALUE_BEFORE\n    VALUE\n\n  name: x",
    "- {uses: VALUE}NOTE",
    "- {name: '😀 # a/b@v1', uses: 'VALUE', with: {x: \"} # y\"}}NOTE # keep",
    "- {\n    uses: VALUE,NOTE\n    name: x\n  }",
    '- {uses: VALUE, name: "runs\n    on"}',
    "- {uses: VALUE, name: runs\n    on}",
    "- parallel: [{uses: VALUE}, {uses: VALUE}]",
    "- parallel:\n    - name: é😀\n      uses: VALUENOTE\n      with: {uses: VALUE_BEFORE}",
    "- run: |\n    uses: VALUE_BEFORE",
    "# - uses: VALUE_BEFORE\n- run: make",
]
VALUES = [
    ("a/b@v1", f"a/b@{SHA}", " # v1.2.3"),
    ("v1/v1/v1@v1", f"v1/v1/v1@{SHA}", " # v1.2.3"),
    ("A.b/c_d/e@release/1", f"A.b/c_d/e@{SHA}", " # v1.2.3"),
    ("docker://alpine:3", f"docker://alpine:3@{DIGEST}", ""),
]


def pin_all(text):
    references = find_references(text, CI)
    pins = {
        item: Pin(SHA, "v1.2.3") if isinstance(item.target, Action) else Pin(DIGEST) for item in references
    }
    return rewrite_yaml(text, references, pins)


@settings(max_examples=400)
@given(
    steps=st.lists(st.tuples(st.sampled_from(STEPS), st.sampled_from(VALUES)), min_size=1, max_size=6),
    title=st.text(
        st.characters(categories=["L", "N", "S", "P"], exclude_characters="\ufffe\uffff"), max_size=8
    ),
    indent=st.sampled_from(["    ", "      ", "         "]),
    endings=st.lists(st.sampled_from(["\n", "\r\n"]), min_size=1, max_size=3) | st.just(["\r"]),
    last_ending=st.booleans(),
)
def test_rewriting_changes_only_the_references_and_their_comments(steps, title, indent, endings, last_ending):
    def written(*, pinned):
        lines = [f"# {title}", "jobs:", "  test:", "    steps:"]
        for style, (before, after, note) in steps:
            step = style.replace("VALUE_BEFORE", before).replace("VALUE", after if pinned else before)
            lines += [indent + line for line in step.replace("NOTE", note if pinned else "").split("\n")]
        text = "".join(line + endings[number % len(endings)] for number, line in enumerate(lines))
        return text if last_ending else text.rstrip("\r\n")

    assert pin_all(written(pinned=False)) == written(pinned=True)


@given(
    flow=st.sampled_from([True, False, None]),
    style=st.sampled_from([None, "'", '"', "|", ">"]),
    canonical=st.booleans(),
    width=st.integers(10, 120),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    name=st.text(max_size=30),
)
def test_any_style_that_yaml_writes_keeps_its_meaning(flow, style, canonical, width, ending, name):
    def document(action, image):
        steps = [{"name": name, "uses": action, "with": {"uses": "a/b@v1"}}, {"uses": action, "z": name}]
        return {"jobs": {"test": {"container": image, "services": {"db": {"image": image}}, "steps": steps}}}

    options = {"default_flow_style": flow, "default_style": style, "canonical": canonical, "width": width}
    before = yaml.safe_dump(document("a/b@v1", "node:20"), line_break=ending, **options)
    assert yaml.safe_load(pin_all(before)) == document(f"a/b@{SHA}", f"node:20@{DIGEST}")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a/b@v1 # v1", f"a/b@{SHA} # v1.2.3"),
        ("a/b@v1  #v1.0.0 # keep", f"a/b@{SHA}  #v1.2.3 # keep"),
        ("a/b@main # main", f"a/b@{SHA} # v1.2.3"),
        ("a/b@v1 # v2 breaks the build", f"a/b@{SHA} # v1.2.3 # v2 breaks the build"),
        ("a/b@v1 # 1234", f"a/b@{SHA} # v1.2.3 # 1234"),
        ('"a/b@v\\x31"', f'"a/b@{SHA}" # v1.2.3'),
        ('"a/b@\\\n          v1"', f'"a/b@{SHA}" # v1.2.3'),
        ("a/b@v1'", f"a/b@{SHA} # v1.2.3"),
        ("a/b/two\n          words@v1", f"a/b/two\n          words@{SHA} # v1.2.3"),
        ('&it # "c"\n          "a/b@v\\x31"', f'&it # "c"\n          "a/b@{SHA}" # v1.2.3'),
        ("'a/b/it''s@v1'", f"'a/b/it''s@{SHA}' # v1.2.3"),
    ],
)
def test_comments_and_escapes(before, after):
    pinned = pin_all(workflow(before))
    assert pinned == workflow(after)
    assert list(first_words(pinned, find_references(pinned, CI)).values()) == ["v1.2.3"]
