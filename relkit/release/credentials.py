"""Keeps private keys and files of credentials out of a release."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import BinaryIO

from relkit.system.errors import CheckError
from relkit.system.files import KIB, MIB

# Chunks overlap by more than any match needs.
_CHUNK, _OVERLAP = MIB, 4 * KIB
# A file with a NUL this early is not text. Programs embed test keys, so only their start is looked at.
_TEXT_PROBE = 8 * KIB

# The header alone is no key: programs and manuals mention it. A body must follow, perhaps in a JSON string.
# Each is searched for by itself, since a pattern with a fixed start is many times faster.
_KEYS_IN_TEXT = (
    re.compile(rb"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----[^\0]{0,200}?[A-Za-z0-9+/]{40}"),
    re.compile(rb"PuTTY-User-Key-File-\d:"),
    re.compile(rb"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
    re.compile(rb"untrusted comment: [ -~]{0,40}secret key"),
)
_DER_VERSION = rb"\x30(?:\x83...|\x82..|\x81.|.)\x02\x01"
_BINARY_KEY = re.compile(
    # PKCS #8, SEC 1 and PKCS #1.
    _DER_VERSION + rb"[\x00\x01](?:\x30.\x06|\x04[\x20\x30\x42]|\x02\x82)"
    # PKCS #12 with a key bag. One without is a trust store.
    rb"|" + _DER_VERSION + rb"\x03\x30.*?\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01[\x01\x02]"
    # A Java key store whose first entry is a key.
    rb"|\xfe\xed\xfe\xed\0\0\0[\x01\x02]....\0\0\0\x01",
    re.DOTALL,
)

# A value that is there, and is neither a reference such as ${TOKEN} nor a blank such as <token>.
_VALUE = r"""["']?[ \t]*[=:][ \t]*["']?[^\s"'$%<{\[#,]"""
_SECRET_VARIABLE = r"(?m)^[^#\n]{0,200}(secret|token|passw(or)?d|key|credentials?)\w{0,40}" + _VALUE
_URL_WITH_PASSWORD = r"://[^\s/:@]{1,200}:[^\s/@$<{][^\s/@]{0,500}@"
_SAMPLE_NAME = re.compile(r"[._-](example|sample|template|tmpl|tpl|dist|defaults?|schema|in)(\.|$)")


@dataclass(frozen=True)
class _CredentialFile:
    """A file in which a tool keeps logins. Both patterns ignore case."""

    name: str
    secret: str
    """What is in it only if it holds a login, and not just settings."""


_CREDENTIAL_FILES = (
    # Whatever its variables are called, such a file is one machine's own.
    _CredentialFile(r"\.env([._-].*)?", r"(?m)^[ \t]*(export )?[\w.]+[ \t]*=[ \t]*[^\s#]"),
    _CredentialFile(r".*\.env|\.envrc|\.flaskenv|\.dev\.vars|\.secrets", _SECRET_VARIABLE),
    _CredentialFile(r".*\.env|\.envrc|\.npmrc|pip\.(conf|ini)|\.gitconfig", _URL_WITH_PASSWORD),
    _CredentialFile(r"\.npmrc|\.yarnrc(\.yml)?", r"(_auth|authToken|authIdent|_password)" + _VALUE),
    _CredentialFile(r"[._]netrc|\.authinfo", r"\bpassword\s+\S"),
    _CredentialFile(r"\.?git-credentials|credentials", r"://[^\s/@]{1,500}@"),
    _CredentialFile(r"\.pgpass|pgpass\.conf|\.htpasswd|\.vault-token", r"(?m)^[^#\s]"),
    _CredentialFile(r"\.pypirc|\.my\.cnf|\.s3cfg|\.boto|\.terraformrc|rclone\.conf", _SECRET_VARIABLE),
    # Those of AWS, Google Cloud, Azure, Cargo, RubyGems, Terraform, Poetry and gh, then Composer's.
    _CredentialFile(
        r"(.*[._-])?(credentials|creds)([._-].*)?\.(json|toml|ya?ml|ini)|\.?credentials|client_secret.*\.json"
        r"|accesstokens\.json|msal_token_cache\.json|auth\.toml|hosts\.yml|.*\.tfvars",
        r"(secret(_?access)?(_?key)?|token|password|api_?key)" + _VALUE,
    ),
    _CredentialFile(r"auth\.json", r'"(http-basic|github-oauth|gitlab-token|bearer|auths)"\s*:\s*\{\s*"'),
    _CredentialFile(r".*(accesskeys|credentials)\.csv", r"secret access key|password"),
    _CredentialFile(r".*\.tfstate(\.backup)?", r'"terraform_version"'),
    # Those of Docker and Kubernetes, whose names are common ones.
    _CredentialFile(r"config\.json|\.dockercfg|\.dockerconfigjson", r'"auth"\s*:\s*"[A-Za-z0-9+/=]{12}'),
    _CredentialFile(
        r"config|.*kubeconfig.*",
        r"(client-key-data|aws_secret_access_key)" + _VALUE + r"|\buser:\s+(token|password)" + _VALUE,
    ),
    _CredentialFile(r"nuget\.config", r'key="(ClearText)?Password"\s+value="[^"%]'),
    _CredentialFile(r"settings\.xml", r"<password>[^<$]"),
)


def refuse_secrets(file: BinaryIO, source: str, *, swept_by: str | None) -> None:
    """Refuse a private key, and a file of credentials that the folder or glob `swept_by` brought in.

    A file that the config names itself may quote a key, as a manual does, but may not be one.
    """
    start = file.read(_CHUNK)
    if _is_private_key(start):
        raise _key_error(source, swept_by)
    if swept_by is None:
        return
    secrets = _secrets_kept_in(source.rpartition("/")[2].lower())
    for text in _text_chunks(start, file):
        if any(key.search(text) for key in _KEYS_IN_TEXT):
            raise _key_error(source, swept_by)
        if any(secret.search(text) for secret in secrets):
            raise CheckError(
                f"{source} holds credentials, and {swept_by!r} would ship it; move it away, or narrow that. "
                "If it is meant to be public, name the file itself in relkit.toml"
            )


def _is_private_key(start: bytes) -> bool:
    if _BINARY_KEY.match(start):
        return True
    text = _as_ascii(start[:_TEXT_PROBE], start).lstrip()
    return any(key.match(text) for key in _KEYS_IN_TEXT)


def _text_chunks(start: bytes, file: BinaryIO) -> Iterator[bytes]:
    """Yield the whole of a text file in overlapping chunks, and nothing of any other file."""
    text = _as_ascii(start, start)
    if b"\0" in text[:_TEXT_PROBE]:
        return
    yield text
    while chunk := file.read(_CHUNK):
        text = text[-_OVERLAP:] + _as_ascii(chunk, start)
        yield text


def _as_ascii(chunk: bytes, start: bytes) -> bytes:
    """Make text searchable. Windows PowerShell's `>` writes UTF-16."""
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return chunk.translate(None, b"\0\xfe\xff")
    return chunk.removeprefix(codecs.BOM_UTF8)


def _secrets_kept_in(name: str) -> list[re.Pattern[bytes]]:
    if not _any_credential_name().fullmatch(name) or _SAMPLE_NAME.search(name):
        return []
    kinds = [kind for kind in _CREDENTIAL_FILES if re.fullmatch(kind.name, name)]
    return [re.compile(kind.secret.encode(), re.IGNORECASE) for kind in kinds]


@cache
def _any_credential_name() -> re.Pattern[str]:
    return re.compile("|".join(kind.name for kind in _CREDENTIAL_FILES))


def _key_error(source: str, swept_by: str | None) -> CheckError:
    remedy = "take it out of relkit.toml"
    if swept_by is not None:
        remedy = f"move it away, or narrow {swept_by!r}"
    return CheckError(f"{source} holds a private key, which must not be shipped; {remedy}")
