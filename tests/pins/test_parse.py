import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relkit.pins.check.judge import judge
from relkit.pins.fix.rewrite import Pin, rewrite_yaml
from relkit.pins.parse.references import Action, ContainerImage
from relkit.pins.parse.workflow import find_references, first_words
from relkit.system.errors import InputError
from relkit.system.yaml_tree import yaml_text
from tests.support.repositories import write_files
from tests.support.workflows import CI, DIGEST, SHA, check, job, only_result

PINNED = f"node@{DIGEST}"


def verdicts(*lines):
    return [(reference.text, judge(reference).status) for reference in find_references(job(*lines), CI)]


def with_matrix(matrix, container):
    return verdicts(f"strategy: {{matrix: {matrix}}}", f"container: {container}")


@pytest.mark.parametrize(
    ("matrix", "container", "expected"),
    [
        (f"{{i: [{PINNED}, 'node:20', '']}}", "${{ matrix.i }}", [(PINNED, "pass"), ("node:20", "fail")]),
        (
            f"{{i: [{PINNED}], include: [{{I: a}}, {{os: b}}]}}",
            "${{matrix.I}}",
            [(PINNED, "pass"), ("a", "fail")],
        ),
        ("{c: [{image: a, options: b}]}", "${{ matrix.c }}", [("a", "fail")]),
        ("{c: [{it: a}]}", "{image: '${{ matrix.c.it }}'}", [("a", "fail")]),
        ("{v: [20, 22]}", "node:${{ matrix.v }}", [("node:20", "fail"), ("node:22", "fail")]),
        (f"{{n: [node], d: ['{DIGEST}']}}", "${{ matrix.n }}@${{ matrix.d }}", [(PINNED, "pass")]),
    ],
)
def test_a_static_matrix_gives_an_image_its_values(matrix, container, expected):
    assert with_matrix(matrix, container) == expected


@pytest.mark.parametrize(
    ("matrix", "container"),
    [
        ("'${{ fromJSON(vars.M) }}'", "${{ matrix.i }}"),
        ("{i: '${{ fromJSON(vars.I) }}'}", "${{ matrix.i }}"),
        (f"{{i: [{PINNED}], include: '${{{{ fromJSON(vars.I) }}}}'}}", "${{ matrix.i }}"),
        (f"{{i: [{PINNED}], include: [{{'${{{{ vars.K }}}}': a}}]}}", "${{ matrix.i }}"),
        (f"{{i: [{PINNED}], '${{{{ insert }}}}': a}}", "${{ matrix.i }}"),
        (f"{{c: [{{i: {PINNED}}}, '${{{{ fromJSON(vars.C) }}}}']}}", "${{ matrix.c.i }}"),
        (f"{{i: [{PINNED}, '${{{{ vars.I }}}}']}}", "${{ matrix.i }}"),
        (f"{{i: [{PINNED}]}}", "${{ matrix.other }}"),
        (f"{{i: [{PINNED}]}}", "${{ vars.I || matrix.i }}"),
        (f"{{i: [{PINNED}]}}", "${{ vars.REGISTRY }}/${{ matrix.i }}"),
        (f"{{i: {list(range(20))}}}", "a:${{ matrix.i }}.${{ matrix.i }}"),
    ],
)
def test_an_image_that_the_matrix_does_not_settle_is_unchecked(matrix, container):
    assert "unchecked" in [status for _, status in with_matrix(matrix, container)]


def test_services_come_in_every_form():
    assert verdicts("container:", "services: {a: redis, b: {image: 'docker://db'}, c: {image: ''}}") == [
        ("redis", "fail"),
        ("docker://db", "fail"),
    ]
    assert verdicts("services: ${{ fromJSON(vars.S) }}") == [("${{ fromJSON(vars.S) }}", "unchecked")]


def _bomb(first, template):
    return f"a0: &a0 {first}\n" + "".join(
        f"a{level}: &a{level} {template.format(', '.join([f'*a{level - 1}'] * 9))}\n"
        for level in range(1, 30)
    )


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (
            _bomb("{uses: a/b@v1}", "{{parallel: [{}]}}") + job("steps: [*a29]"),
            "aliases expand past the limit of 2 MiB",
        ),
        (_bomb("[]", "[{}]"), "aliases expand past the limit of 2 MiB"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 50}]", "aliases expand past the limit of 2 MiB"),
        ("[" * 1_000_000, "nested deeper than the limit of 100"),
        ("{a: " * 400_000, "nested deeper than the limit of 100"),
        ("- " * 900_000, "nested deeper than the limit of 100"),
        ("#" * 3_000_000, "larger than the limit of 2 MiB"),
        ("[" + "a," * 900_000 + "]", "limit of 250,000 YAML nodes"),
        (job("steps: [&a {uses: a}" + ", *a" * 20_000 + "]"), "limit of 20,000 references"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_past_a_limit_is_refused_with_the_limit_named(tmp_path, text, limit):
    write_files(tmp_path, {CI: text})
    result = only_result(check(tmp_path).exits(3))
    assert result["status"] == "unchecked"
    assert limit in result["detail"]


def test_aliases_may_nest_steps_deeper_than_python_recurses():
    chain = "".join(f"- &{level + 1} {{parallel: [*{level}]}}\n" for level in range(400))
    text = "x:\n- &0 {uses: a/b@v1}\n" + chain + job("container: ${{ matrix.i }}", "steps: [*400]")
    assert [reference.text for reference in find_references(text, CI)] == ["a/b@v1", "${{ matrix.i }}"]


_SEED = job(
    "strategy: {matrix: {i: [node, {image: 'db:1'}], include: [{i: \"x\"}]}}",
    "container: ${{ matrix.i }}",
    "services: {db: {image: &db 'db:2'}, other: *db}",
    "steps:",
    "  - uses: &a a/b@v1 # v1",
    '  - {uses: "c/d@v2", with: {a: b}}',
    "  - uses: >-",
    "      e/f@v3",
    "  - parallel: [{uses: *a}, {uses: 'g/h@v4'}]",
)
_NOISE = st.sampled_from(
    [
        *"\n\r\t '\"\\#&*!|>[]{},:-?@%\x85\u2028\ufeff\x00é😀",
        "''",
        "\\\n",
        "<<: ",
        "${{",
        "!!str ",
        "---\n",
        "\\x41",
    ]
)


@settings(max_examples=1000)
@given(st.lists(st.tuples(st.integers(0, len(_SEED)), st.integers(0, 2), _NOISE), max_size=3))
def test_a_damaged_workflow_is_refused_or_can_be_read_and_pinned(edits):
    damaged = _SEED
    for place, length, noise in edits:
        damaged = damaged[:place] + noise + damaged[place + length :]
    try:
        text = yaml_text(damaged.encode(), CI)
        references = find_references(text, CI)
    except InputError as error:
        assert str(error).startswith(CI)
        return
    first_words(text, references)
    kinds = {Action: Pin(SHA, "v9.9.9"), ContainerImage: Pin(DIGEST)}
    pins = {
        item: kinds[type(item.target)] for item in references if item.editable and type(item.target) in kinds
    }
    after = find_references(rewrite_yaml(text, references, pins), CI)
    assert [item.text for item in after] == [
        pins[item].applied_to(item) if item in pins else item.text for item in references
    ]
