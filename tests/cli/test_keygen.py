from relkit.provenance.keys import PrivateKey, PublicKey
from tests.support.commands import RELKIT, relkit, run
from tests.support.needs import program
from tests.support.projects import make_project


def test_keygen_writes_a_p256_pair_whose_private_half_is_owner_only(tmp_path):
    outcome = relkit("keygen", "keys/hello", cwd=tmp_path).exits(0)
    private, public = tmp_path / "keys/hello.key", tmp_path / "keys/hello.pub"
    assert private.stat().st_mode & 0o777 == 0o600
    assert run(program("openssl"), "pkey", "-in", private, "-pubout").exits(0).stdout == public.read_text()
    assert "P-256" in run(program("openssl"), "pkey", "-in", private, "-text_pub", "-noout").stdout
    assert PublicKey.read(public).id in outcome.stdout


def test_keygen_never_overwrites(tmp_path):
    (tmp_path / "hello.pub").write_text("mine")
    assert "never overwrites" in relkit("keygen", "hello", cwd=tmp_path).exits(2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_folder_is_no_name_for_a_key(tmp_path):
    assert "keys/hello" in relkit("keygen", "keys/", cwd=tmp_path).exits(2).stderr
    assert not (tmp_path / "keys").exists()


def test_a_password_encrypts_the_key_and_is_needed_to_sign(tmp_path):
    project = make_project(tmp_path, trust={"keys": ["../locked.pub"]})
    relkit("keygen", "locked", cwd=tmp_path, env={"RELKIT_KEY_PASSWORD": "correct horse"}).exits(0)

    def build(password):
        return project.relkit("build", "--key", "../locked.key", env={"RELKIT_KEY_PASSWORD": password})

    assert "set RELKIT_KEY_PASSWORD" in build("").exits(2).stderr
    assert "does not open with RELKIT_KEY_PASSWORD" in build("wrong horse").exits(2).stderr
    build("correct horse").exits(0)


def test_a_private_key_can_come_through_a_pipe(tmp_path):
    project = make_project(tmp_path)
    script = '"$@" build --key <(cat "$0")'
    run(program("bash"), "-c", script, project.key, *RELKIT, cwd=project.root).exits(0)
    project.relkit("verify", "release").exits(0)


def test_keys_saved_on_windows_read_as_clean_ones():
    key = PrivateKey.generate()

    def saved(pem):
        return b"\xef\xbb\xbf" + pem.replace(b"\n", b"\r\n")

    assert PrivateKey.parse(saved(key.pem()), "key").public == PublicKey.parse(saved(key.public.pem), "pub")


def test_a_wrong_kind_of_key_gets_its_cause(tmp_path):
    project = make_project(tmp_path)
    run(program("openssl"), "genpkey", "-algorithm", "ed25519", "-out", tmp_path / "ed.key").exits(0)
    assert "not an ECDSA P-256 key" in project.relkit("build", "--key", "../ed.key").exits(2).stderr
    assert "not a private key" in project.relkit("build", "--key", "relkit.pub").exits(2).stderr
    assert "use --key" in project.relkit("build", env={"RELKIT_KEY": project.key}).exits(2).stderr
