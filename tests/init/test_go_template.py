"""The evaluator of Go's templates gives Go's result, or refuses."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relkit.init.importers.goreleaser.config import Templates
from relkit.init.importers.goreleaser.template import TemplateError, evaluate, with_placeholders

FIELDS = (
    Templates.of_release("hello", "v{version}", "example.com/hello", {"flavour": ""})
    .with_fields(Os="darwin", Arch="amd64", Arm="", Env={"SET": "yes"})
    .fields
)


def result(template):
    return with_placeholders(evaluate(template, FIELDS))


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{.ProjectName}}_{{ .Tag }}_{{ .RawVersion }}", "hello_v{version}_{major}.{minor}.{patch}"),
        ("a  {{- .Os -}} \n b {{/* }} */}}c", "adarwinb c"),
        ('{{ if eq .Os "linux" "darwin" }}unix{{ else }}other{{ end }}', "unix"),
        (
            '{{ if .Arm }}a{{ else if ne .Os "darwin" }}b{{ else with .Arch }}{{ . }}{{ $.Os }}{{ end }}!',
            "amd64darwin!",
        ),
        ("{{ with .Var.flavour }}{{ . }}{{ else }}{{ .ProjectName }}{{ end }}", "hello"),
        ('{{ if and .Arm .Env.UNSET }}a{{ end }}{{ or .Arm "none" }}', "none"),
        ('{{ if not (or .IsSnapshot (contains .Arch "arm")) }}yes{{ end }}', "yes"),
        ('{{ .Os | title }}{{ toupper .Arch }}{{ "macOS" | title }}', "DarwinAMD64Macos"),
        ('{{ replace .Os "darwin" `macOS` }}{{ replace .Version "~" "-" }}', "macOS{version}"),
        ('{{ trimprefix .Tag "v" }} {{ trimprefix .Version "v" }}', "{version} {version}"),
        ('{{ trimsuffix (printf "%s.deb" .Version) ".deb" }}', "{version}"),
        ('{{ $names := map "amd64" "x64" }}{{ indexOrDefault $names .Arch .Arch }}', "x64"),
        ('{{ $os := .Os }}{{ if eq $os "darwin" }}{{ $os = "mac" }}{{ end }}{{ $os }}', "mac"),
        ('{{ index (split "a-b" "-") 1 }}{{ envOrDefault "SET" "no" }}{{ isEnvSet "SET" }}', "byestrue"),
        ('{{ time "2006-01-02" }} {{ .Now.Format "2006-01-02T15:04:05Z07:00" }}', "{date} {datetime}"),
        ('{{ "}}" }} ${HOME}', "}} ${HOME}"),
    ],
)
def test_it_evaluates(template, expected):
    assert result(template) == expected


@pytest.mark.parametrize(
    "template",
    [
        *("{{ .Env.UNSET }}", '{{ isEnvSet "UNSET" }}', '{{ envOrDefault "UNSET" "a" }}', "{{ .Branch }}"),
        *("{{ if .Prerelease }}a{{ end }}", "{{ if .Major }}a{{ end }}", '{{ eq .Version "1.0.0" }}'),
        *('{{ replace .Version "." "_" }}', "{{ toupper .Commit }}", '{{ trimprefix .Version "1" }}'),
        *('{{ trimsuffix .Version ".0" }}', "{{ tolower .Date }}", "{{ incpatch .Version }}"),
        *('{{ time "Jan 2" }}', '{{ printf "%5s" .Os }}', '{{ readFile "a" }}', "{{ .Env }}"),
        *("{{ range .Env }}{{ end }}", "{{ if .Os }}", "{{ end }}", "{{ .Os", "{{ }}", "{{ (.Os }}"),
        *("{name}", "${{ .Version }}", '{{ "\\u0000version\\u0000" }}', "\0version\0"),
        "{{ " + "(" * 5000 + ".Os" + ")" * 5000 + " }}",
        '{{ $a := "aaaaaaaaaa" }}' + '{{ $a = replace $a "a" $a }}' * 9,
    ],
    ids=lambda template: repr(template[:40]),
)
def test_it_refuses_what_it_would_have_to_guess(template):
    with pytest.raises(TemplateError):
        result(template)


WORDS = '{{ }} {{ }} if else end with ( ) | . $ := = eq and index split map title .Os .Version .Env 0 "" ` -'


@settings(max_examples=500)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=8))
def test_any_template_gives_text_or_a_refusal(words):
    with suppress(TemplateError):
        assert "\0" not in result(f"{{{{ {' '.join(words)} }}}}")
