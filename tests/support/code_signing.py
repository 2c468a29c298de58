"""A project whose Windows programs the real osslsigncode signs, with a certificate of its own."""

from tests.support.binaries import signable_pe
from tests.support.commands import run
from tests.support.needs import program
from tests.support.projects import make_project

PASSWORD = {"SIGN_PASSWORD": "correct horse"}


def signing_project(folder, *, then="true", files=None, build=None, **signer):
    """`then` is shell code that runs after signing, with the file in $1 and the signed copy in $2."""
    folder.mkdir(exist_ok=True)
    request = [program("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    names = ["-subj", "/CN=Acme", "-keyout", "signer.key", "-out", "signer.crt"]
    run(*request, *names, "-passout", "env:SIGN_PASSWORD", cwd=folder, env=PASSWORD).exits(0)
    script = (
        f'{program("osslsigncode")} sign -certs "{folder}/signer.crt" -key "{folder}/signer.key" '
        f'-pass "$SIGN_PASSWORD" -in "$1" -out "$2" && {then}'
    )
    command = ["sh", "-c", script, "sh", "{file}", "{signed}"]
    return make_project(
        folder,
        files={"app/hello.exe": signable_pe(), "app/lib/a.dll": signable_pe(b"a"), "app/lib/a.txt": "a"}
        | (files or {}),
        build={"targets": ["windows-x64", "linux-x64"]} | (build or {}),
        **{
            "target.windows-x64": {"binaries": ["app/hello.exe"], "data": ["app/lib"]},
            "codesign.windows": {"command": command, "secrets": list(PASSWORD)} | signer,
        },
    )
