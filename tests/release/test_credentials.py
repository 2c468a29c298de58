import io

import pytest

from relkit.provenance.keys import write_key_pair
from relkit.release.credentials import refuse_secrets
from relkit.system.errors import CheckError
from relkit.system.files import MIB
from tests.support.commands import run
from tests.support.needs import program
from tests.support.projects import one_target
from tests.support.repositories import write_files

CREDENTIALS = [
    (".env", "DATABASE=hunter2"),
    (".env.production", "\ufeffexport STRIPE='abc'\r\n"),
    (".ENV.local", "API_KEY=abc\r\n".encode("utf-16")),
    ("prod.env", "API_TOKEN=abc"),
    ("prod.env", "DB=postgres://app:abc@db/app"),
    (".envrc", "export AWS_SECRET_ACCESS_KEY=abc"),
    (".npmrc", "//registry.example/:_authToken=abc"),
    (".yarnrc.yml", 'npmAuthToken: "abc"'),
    (".netrc", "machine example login me password abc"),
    ("_netrc", "machine example\n  password abc"),
    (".pypirc", "[pypi]\nusername = __token__\npassword = pypi-abc"),
    ("pip.conf", "index-url = https://me:abc@index.example"),
    (".git-credentials", "https://me:abc@git.example"),
    (".aws/credentials", "[default]\naws_secret_access_key = abc"),
    (".cargo/credentials.toml", '[registry]\ntoken = "abc"'),
    (".gem/credentials", ":rubygems_api_key: abc"),
    ("application_default_credentials.json", '{"refresh_token": "abc"}'),
    ("gha-creds-1f.json", '{"client_secret": "abc"}'),
    (".azure/accessTokens.json", '[{"accessToken": "abc"}]'),
    (".docker/config.json", '{"auths": {"r.example": {"auth": "bWU6aHVudGVyMg=="}}}'),
    (".kube/config", "users:\n- name: me\n  user:\n    token: abc"),
    ("gh/hosts.yml", "github.com:\n  oauth_token: abc"),
    ("terraform.tfstate", '{"terraform_version": "1.9.0"}'),
    (".pgpass", "db:5432:app:me:abc"),
    ("NuGet.Config", '<add key="ClearTextPassword" value="abc" />'),
]
ORDINARY = [
    (".env.example", "API_KEY=changeme"),
    (".env.local.sample", "API_KEY=changeme"),
    (".env", "# API_KEY=abc\nAPI_KEY=\n"),
    (".environment", "A=1"),
    ("settings.env", "PORT=80\nTOKEN=${TOKEN}"),
    (".npmrc", "save-exact=true\n//registry.example/:_authToken=${NPM_TOKEN}"),
    (".pypirc", "[pypi]\nusername = __token__\n"),
    ("credentials.py", 'token = "abc"'),
    ("credentials.md", "aws_secret_access_key = abc"),
    ("auth.json", '{"title": "Sign in", "password": "Password"}'),
    ("config.json", '{"auth": "basic"}'),
    ("ca-bundle.pem", f"-----BEGIN CERTIFICATE-----\n{'A' * 64}\n-----END CERTIFICATE-----\n"),
    ("cacerts", b"\xfe\xed\xfe\xed\0\0\0\2\0\0\0\x90\0\0\0\2"),
    ("manual.txt", "A key starts with -----BEGIN PRIVATE KEY----- and ends likewise."),
]


def check(name, content, swept_by="out"):
    data = content.encode() if isinstance(content, str) else content
    refuse_secrets(io.BytesIO(data), f"out/{name}", swept_by=swept_by)


@pytest.mark.parametrize(("name", "content"), CREDENTIALS, ids=[name for name, _ in CREDENTIALS])
def test_a_file_of_credentials_is_refused_unless_it_is_named(name, content):
    with pytest.raises(CheckError, match="holds credentials"):
        check(name, content)
    check(name, content, swept_by=None)


@pytest.mark.parametrize(("name", "content"), ORDINARY, ids=[name for name, _ in ORDINARY])
def test_an_ordinary_file_is_not_refused(name, content):
    check(name, content)


@pytest.fixture
def key(tmp_path):
    write_key_pair(tmp_path / "a.key", tmp_path / "a.pub")
    return tmp_path / "a.key"


@pytest.mark.parametrize("offset", [300_000, MIB - 20, 3 * MIB])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_key_is_found_anywhere_in_a_text(key, offset, encoding):
    with pytest.raises(CheckError, match="holds a private key"):
        check("build.log", ("." * offset + key.read_text()).encode(encoding))


def test_a_key_store_is_refused_but_a_trust_store_is_not(key, tmp_path):
    openssl, certificate, store = program("openssl"), tmp_path / "a.crt", tmp_path / "a.p12"
    run(openssl, "req", "-x509", "-key", key, "-subj", "/CN=a", "-out", certificate).exits(0)
    export = [openssl, "pkcs12", "-export", "-in", certificate, "-passout", "pass:a", "-out", store]
    run(*export, "-nokeys").exits(0)
    check("a.p12", store.read_bytes())
    run(*export, "-inkey", key).exits(0)
    for data in (store.read_bytes(), b"\xfe\xed\xfe\xed\0\0\0\2\0\0\0\1\0\0\0\1"):
        with pytest.raises(CheckError, match="holds a private key"):
            check("store", data, swept_by=None)


def test_credentials_in_build_output_ship_only_once_they_are_named(tmp_path):
    project = one_target(tmp_path, include=["out/app"])
    write_files(project.root, {"out/app/.env": "TOKEN=hunter2"})
    said = project.relkit("pack").exits(1).stderr
    assert "out/app/.env holds credentials, and 'out/app' would ship it" in said and "hunter2" not in said
    assert not list(project.packs.rglob(".env"))
    config = project.root / "relkit.toml"
    config.write_text(config.read_text().replace('["out/app"]', '["out/app", "out/app/.env"]'))
    project.relkit("pack").exits(0)
    project.relkit("seal", "--key", project.key).exits(0)
    assert "out/app/.env" in project.archived()
