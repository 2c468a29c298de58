"""The two scripts as programs: their options, their syntax, and the text that they hold."""

import pytest

from relkit.system.errors import InputError
from tests.support.commands import run
from tests.support.needs import program
from tests.support.sample_release import HOSTILE_TEXT, sample_release

EVERYTHING = {
    "keyless": True,
    "private": True,
    "former_repositories": ["https://github.com/acme/old"],
    "install_note": "Run hello init",
    "channels": {"url": "https://tap.example", "names": ["beta", "latest"], "aliases": {"stable": "latest"}},
    "targets": {
        "linux-armv6": {"libc": "glibc", "binaries": ["hello", "hi"], "links": {"hi": "hello"}},
        "linux-mips": {"data": False, "format": ["zip", "binary"]},
    }
    | dict.fromkeys(("macos-arm64", "openbsd-x86", "illumos-x64", "android-arm64", "windows-x64")),
    "build": {"data": True, "extras": True, "format": ["tar.xz", "tar.gz"]},
}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--frobnicate"], "unknown option"),
        (["--version", "1.0/../../x"], "is not a version"),
        (["--channel", "nightly"], "only beta, latest"),
        (["--target", "plan9"], "no build 'plan9'"),
        (["--provenance", "requier"], "auto, require or skip"),
        (["--from", "http://mirror.invalid/x"], "takes an HTTPS address"),
        (["--from", "http://127.0.0.1@mirror.invalid/x"], "cannot hold a user name"),
        (["--from", "nowhere"], "there is no folder"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_wrong_usage_exits_2(machine, site, options, cause):
    machine.env["http_proxy"] = site.url
    machine.refuses(lambda: machine.install(site.publish(), *options), cause, code=2)
    assert site.requests == []


def test_shell_options_take_values_either_way_and_beat_variables(sh, site):
    release = site.publish()
    sh.refuses(lambda: sh.install(release, "--dir", "--no-modify-path"), "--dir needs a value", code=2)
    sh.env["HELLO_INSTALL_DIR"] = sh.root / "unused"
    sh.install(release, "--dir=~/tools").exits(0)
    assert (sh.home / "tools/hello").is_file()


def test_the_variables_carry_the_projects_name(machine, site):
    site.publish("1.3.0", name="my.c++-tool").save(machine.root / "usb")
    wanted = {"INSTALL_DIR": "here", "DOWNLOAD_URL": "usb", "VERSION": "1.3.0", "NO_MODIFY_PATH": 1}
    machine.env |= {f"MY_C___TOOL_{name}": value for name, value in wanted.items()}
    machine.install(site.publish(name="my.c++-tool")).exits(0)
    assert b"1.3.0" in (machine.root / "here" / f"my.c++-tool{machine.exe}").read_bytes()


def test_a_description_stays_text(machine, site):
    release = site.publish(description=f"{HOSTILE_TEXT}\n\x1b[2Jend")
    assert release[machine.script].isascii()
    shown = machine.install(release, "--help").exits(0).stdout.splitlines()[0]
    assert shown == f"Installs hello 1.2.0: {HOSTILE_TEXT} [2Jend"
    assert not (machine.root / "ran").exists()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {
            "keyless": True,
            "keys": (),
            "development": True,
            "description": HOSTILE_TEXT,
            "targets": ["macos-x64"],
        },
        {"channels": {"url": "https://tap.example", "names": ["latest"]}, "build": {"format": "zip"}},
        {"url": "https://downloads.example/{tag}", "build": {"data": True, "format": "binary"}},
        EVERYTHING,
    ],
    ids=["key", "keyless", "channels", "another host", "everything"],
)
@pytest.mark.system
def test_shellcheck_finds_nothing(options):
    script = sample_release(**options)[1]["install.sh"].decode()
    run(program("shellcheck"), "--norc", "-", stdin=script).exits(0)


@pytest.mark.parametrize("script", ["install.sh", "install.ps1"])
@pytest.mark.parametrize(
    "word", ["Bearer", "cosign", "liblzma", "launched_path", "channels.json", "moved to"]
)
def test_a_script_holds_only_the_parts_that_its_release_uses(script, word):
    assert word.encode() in sample_release(**EVERYTHING)[1][script]
    assert word.encode() not in sample_release()[1][script]


def test_install_ps1_has_no_syntax_that_only_powershell_7_knows(ps, site):
    script = ps.save(site.publish(**EVERYTHING))
    parse = (
        f"$null = [Management.Automation.Language.Parser]::ParseFile('{script}', [ref] $tokens, [ref] $null)"
    )
    kinds = set(ps.command(f"$tokens = $null; {parse}; $tokens.Kind").exits(0).stdout.split())
    only_in_7 = (
        "QuestionMark QuestionQuestion QuestionQuestionEquals QuestionDot QuestionLBracket AndAnd OrOr Clean"
    )
    assert "Function" in kinds
    assert not kinds & set(only_in_7.split())


def test_under_iex_a_refusal_throws_and_nothing_leaks(ps, site):
    release = site.publish()
    state = "((gv).Name + (gci function:).Name + $ErrorActionPreference)"
    install = f"irm {release.url}/install.ps1 | iex"
    session = f"""$Dir = 'mine'; $before = $null; $before = {state}; Set-StrictMode -Version Latest
        $env:HELLO_TARGET = 'plan9'; try {{ {install} }} catch {{ "caught: $_" }}
        $env:HELLO_TARGET = ''; {install} 6>$null
        "leaked: $({state} | ? {{ $_ -notin $before + '_', 'PSItem' }}) $Dir" """
    assert ps.command(session).exits(0).stdout.splitlines() == [
        "caught: this installer has no build 'plan9', only windows-x64 (see -Help)",
        "leaked:  mine",
    ]
    assert ps.version == "1.2.0"


def test_constrained_language_mode_gets_manual_steps(ps, site):
    constrain = "$ExecutionContext.SessionState.LanguageMode = 'ConstrainedLanguage'"
    install = f'try {{ gc -Raw {ps.save(site.publish())} | iex }} catch {{ "$_" }}'
    assert "with what Get-FileHash prints" in ps.command(f"{constrain}; {install}").stdout
    assert site.requests == []


@pytest.mark.parametrize("entry", ["", "."])
def test_no_program_comes_from_the_current_folder(machine, site, entry):
    for name in ("gh", "cosign", "relkit", "tar", "curl", "printf"):
        (machine.root / name).write_text(f"#!/bin/sh\n: >{machine.root}/ran\n")
        (machine.root / name).chmod(0o755)
    machine.env["PATH"] = f"{entry}:{machine.tools}"
    machine.install(site.publish(keyless=True, build={"format": "tar.gz"})).exits(0)
    assert not (machine.root / "ran").exists()


def test_the_launcher_names_the_systems_powershell_in_full(ps, site):
    ps.install(site.publish()).exits(0)
    command = (ps.dir / "hello-update.cmd").read_text().partition("& ")[2]
    assert command.startswith(r'"%SystemRoot%\System32\WindowsPowerShell\v1.0\powershell.exe" -NoProfile')


def test_a_binary_cannot_take_the_updaters_name():
    with pytest.raises(InputError, match="rename the binary hello-update"):
        sample_release(build={"binaries": ["hello", "hello-update"]})
