import json
import struct
import zipfile

import pytest

from relkit.release.code_signatures import read_code
from tests.support.binaries import signable_mach_o, signable_pe
from tests.support.code_signing import PASSWORD, signing_project
from tests.support.commands import run
from tests.support.needs import program
from tests.support.projects import make_project
from tests.support.repositories import write_files


def digests(outcome):
    return [line.strip() for line in outcome.exits(0).stdout.splitlines() if "=" in line]


def seal(project, *arguments):
    return project.relkit("seal", "--key", project.key, *arguments)


def test_osslsigncode_verifies_the_program_and_its_library_from_the_zip(tmp_path):
    project = signing_project(tmp_path)
    zipfile.ZipFile(project.build(env=PASSWORD) / "hello-windows-x64.zip").extractall(tmp_path / "zip")
    for name in ("hello.exe", "lib/a.dll"):
        verify = [program("osslsigncode"), "verify", "-CAfile", tmp_path / "signer.crt", "-in", name]
        assert "Signature verification: ok" in run(*verify, cwd=tmp_path / "zip").exits(0).stdout
    assert [asset["codesigned"] for asset in project.manifest["assets"]] == [False, True]


def test_the_pack_is_handed_over_by_its_digest(tmp_path):
    project = signing_project(tmp_path)
    windows, linux = digests(project.relkit("pack"))
    assert "run `relkit codesign`" in seal(project).exits(1).stderr
    project.relkit("codesign", "--expect", f"windows-x64={'0' * 64}", env=PASSWORD).exits(1)
    (signed,) = digests(project.relkit("codesign", "--expect", windows, env=PASSWORD))
    assert digests(project.relkit("codesign", env=PASSWORD)) == [signed]
    seal(project, "--expect", windows, "--expect", linux).exits(1)
    seal(project, "--expect", signed, "--expect", linux).exits(0)


def test_seal_does_not_believe_a_pack_that_says_it_is_signed(tmp_path):
    project = signing_project(tmp_path)
    project.relkit("pack").exits(0)
    path = project.packs / "windows-x64/relkit-pack.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"codesigned": True}))
    assert "no signature on hello.exe, lib/a.dll" in seal(project).exits(1).stderr


def test_a_trial_build_signs_nothing_and_a_real_one_wants_its_secret_before_it_builds(tmp_path):
    project = signing_project(tmp_path)
    assert "needs SIGN_PASSWORD" in project.relkit("build", "--key", project.key).exits(2).stderr
    assert not (project.root / "out").exists()
    project.relkit("build", "--dev").exits(0)
    assert not any(asset["codesigned"] for asset in project.manifest["assets"])


@pytest.mark.parametrize(
    ("change", "code", "cause"),
    [
        ({"then": 'rm "$2"'}, 1, "left lib/a.dll (windows-x64) unsigned"),
        ({"then": 'rm "$1" "$2"'}, 1, "changed more of lib/a.dll"),
        ({"then": 'echo more >>"$2"'}, 1, "changed more of lib/a.dll"),
        ({"then": 'printf X | dd of="$2" bs=1 seek=512 conv=notrunc'}, 1, "changed more of lib/a.dll"),
        ({"then": 'echo "$SIGN_PASSWORD" && false'}, 3, "failed with exit code 1"),
        (
            {"after": ["sh", "-c", 'echo >>"$0"/1/hello.exe', "{folder}"]},
            1,
            "after signing changed hello.exe",
        ),
        ({"after": ["false"]}, 3, "the command after signing windows-x64 failed"),
    ],
)
def test_a_command_that_does_anything_but_sign_fails_and_leaves_the_pack(tmp_path, change, code, cause):
    project = signing_project(tmp_path, **change)
    windows, linux = digests(project.relkit("pack"))
    outcome = project.relkit("codesign", env=PASSWORD).exits(code)
    assert cause in outcome.stderr and PASSWORD["SIGN_PASSWORD"] not in outcome.output
    project.relkit("seal", "--dev", "--expect", windows, "--expect", linux).exits(0)


def test_each_secret_reaches_only_its_own_command(tmp_path):
    command = ["sh", "-c", './build.sh out/{target}/hello x && env >>"$0"', str(tmp_path / "build.env")]
    project = signing_project(tmp_path, then=f'env >"{tmp_path}/sign.env"', build={"command": command})
    with (project.root / "relkit.toml").open("a") as config:
        config.write('[codesign.macos]\ncommand = ["true", "{file}"]\nsecrets = ["APPLE_ID"]\n')
    project.build(env=PASSWORD | {"APPLE_ID": "an apple", "RELKIT_KEY_PASSWORD": "", "GH_TOKEN": "a token"})
    build_env, sign_env = ((tmp_path / name).read_text() for name in ("build.env", "sign.env"))
    assert "correct horse" in sign_env and "correct horse" not in build_env
    assert "an apple" not in build_env + sign_env and "a token" not in build_env + sign_env


def test_a_name_that_a_build_chose_is_never_code(tmp_path):
    files = {"app/lib/$(touch x) a.dll": signable_pe(b"b")}
    project = signing_project(tmp_path, files=files, then=": {file}")
    assert (
        "lib/$(touch x) a.dll"
        in zipfile.ZipFile(project.build(env=PASSWORD) / "hello-windows-x64.zip").namelist()
    )
    assert not (project.root / "x").exists()


def test_codesign_with_nothing_to_sign_is_an_error(tmp_path):
    assert "nothing to sign" in make_project(tmp_path / "none").relkit("codesign").exits(2).stderr
    outcome = signing_project(tmp_path / "some").relkit("codesign", "--target", "linux-x64")
    assert "no command for linux-x64" in outcome.exits(2).stderr


def code_of(folder, data, system):
    write_files(folder, {"file": data})
    return read_code(folder / "file", system)


def test_a_windows_signature_counts_only_for_the_bytes_that_it_was_made_for(tmp_path):
    archive = zipfile.ZipFile(signing_project(tmp_path).build(env=PASSWORD) / "hello-windows-x64.zip")
    signed = archive.read("hello.exe")
    assert code_of(tmp_path, signed, "windows").is_signed
    assert not code_of(tmp_path, signed[:512] + b"X" + signed[513:], "windows").is_signed


def test_a_library_keeps_its_makers_signature_but_a_program_must_get_the_projects(tmp_path):
    maker = zipfile.ZipFile(signing_project(tmp_path / "maker").build(env=PASSWORD) / "hello-windows-x64.zip")
    signed = maker.read("hello.exe")
    release = signing_project(tmp_path / "a", files={"app/lib/a.dll": signed}).build(env=PASSWORD)
    assert zipfile.ZipFile(release / "hello-windows-x64.zip").read("lib/a.dll") == signed

    files = {"app/hello.exe": signed, "app/lib/a.dll": signed}
    idle = signing_project(tmp_path / "b", files=files, command=["true", "{file}"])
    assert "left hello.exe" in idle.relkit("build", "--key", idle.key, env=PASSWORD).exits(1).stderr


@pytest.mark.parametrize(("cms", "code"), [(b"certificate", 0), (b"", 1)])
def test_a_mac_program_is_signed_in_place_and_then_handed_to_the_notary(tmp_path, cms, code):
    write_files(tmp_path, {"signed": signable_mach_o(cms=cms)})
    signer = {
        "command": ["cp", str(tmp_path / "signed"), "{file}"],
        "after": ["cp", "-R", "{folder}", str(tmp_path / "notary")],
    }
    build = {"targets": ["macos-arm64"], "command": None, "binaries": ["hello"]}
    project = make_project(
        tmp_path, files={"hello": signable_mach_o()}, build=build, **{"codesign.macos": signer}
    )
    project.relkit("build", "--key", project.key).exits(code)
    notarised = [path.read_bytes() for path in tmp_path.glob("notary/*/hello")]
    assert notarised == ([signable_mach_o(cms=cms)] if code == 0 else [])


def fat(*slices):
    entries = [
        struct.pack(">5I", number, 0, 1024 * number, len(data), 10) for number, data in enumerate(slices, 1)
    ]
    parts = [struct.pack(">II", 0xCAFEBABE, len(slices)) + b"".join(entries), *slices]
    return b"".join(part.ljust(1024, b"\0") for part in parts)


def test_an_apple_signature_needs_a_certificate_in_every_slice(tmp_path):
    plain, ad_hoc, signed = signable_mach_o(), signable_mach_o(cms=b""), signable_mach_o(cms=b"certificate")
    for files in ((plain, ad_hoc, signed), (fat(plain, plain), fat(signed, ad_hoc), fat(signed, signed))):
        found = [code_of(tmp_path, data, "macos") for data in files]
        assert [code.is_signed for code in found] == [False, False, True]
        assert len({code.digest for code in found}) == 1
    for other in (signable_mach_o(b"evil", cms=b"certificate"), signed + b"more"):
        assert code_of(tmp_path, other, "macos").digest != code_of(tmp_path, plain, "macos").digest
