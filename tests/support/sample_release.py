"""Releases made straight from a manifest. Their programs print "NAME VERSION TARGET"."""

import gzip
import hashlib
import io
import tarfile
import zipfile

from cryptography.hazmat.primitives.asymmetric import ec

from relkit.model import names
from relkit.model.checksums import format_sums
from relkit.model.manifest import Manifest
from relkit.model.repository import GITHUB_ISSUER
from relkit.provenance.keys import PrivateKey
from relkit.render.install_files import render_install_files

KEY, NEXT_KEY, STRANGERS_KEY = (PrivateKey(ec.derive_private_key(n, ec.SECP256R1())) for n in (11, 12, 13))
WORKFLOW = ".github/workflows/release.yml"
HOSTILE_TEXT = """It's "$(touch ran)" `touch ran` #{exit} #$0 #@x \\ %s '@ << x >> ’; é 😀"""
COMPLETIONS = {"bash": "hello.bash", "zsh": "_hello", "fish": "hello.fish", "powershell": "hello.ps1"}


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def make_archive(kind, files):
    """Not compressed, so the bytes do not depend on a library's version. Its owner is not root."""
    out = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(out, "w") as archive:
            for name, data in files.items():
                archive.writestr(zipfile.ZipInfo(name), data)
        return out.getvalue()
    with (
        gzip.GzipFile(fileobj=out, mode="wb", compresslevel=0, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w", format=tarfile.USTAR_FORMAT) as archive,
    ):
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.uid, member.gid = len(data), 4321, 4321
            archive.addfile(member, io.BytesIO(data))
    return out.getvalue()


def _archive(name, version, target, *, binaries=None, extras=False, padding=0, **fields):
    os, arch = target.split("-")[:2]
    kind, folder = fields.pop("format", "zip" if os == "windows" else "tar.gz"), fields.pop("folder", None)
    binaries = [binary + ".exe" * (os == "windows") for binary in binaries or [name]]
    program = f'#!/bin/sh\necho "{name} {version} {target}"\nexit\n'.encode() + b"#" * padding
    man = ["man/hello.1"] if extras else []
    completions = [
        {"shell": shell, "path": f"completions/{file}"} for shell, file in COMPLETIONS.items() if extras
    ]
    files = dict.fromkeys(binaries, program)
    files |= {path: path.encode() for path in (*man, *(each["path"] for each in completions), "README.md")}
    data = make_archive(kind, {f"{folder}/{path}" if folder else path: body for path, body in files.items()})
    contents = {
        "format": kind,
        "folder": folder,
        "binaries": binaries,
        "man": man,
        "completions": completions,
    }
    asset = {"name": f"{name}-{target}.{kind}", "size": len(data), "sha256": sha256(data), "target": target}
    libc = "static" if os == "linux" else None
    return asset | {"os": os, "arch": arch, "libc": libc, "contents": contents} | fields, data


def sample_release(
    version="1.2.0",
    *,
    name="hello",
    targets=("linux-x64", "linux-arm64", "windows-x64"),
    build=None,
    keys=(KEY,),
    keyless=False,
    url="https://github.com/acme/hello/releases/download/{tag}",
    mirrors=(),
    **fields,
):
    """The manifest, and every file but the signatures.

    `targets` may map each target to its own `build`: binaries, extras, padding, format, folder, libc, glibc.
    """
    own = targets if isinstance(targets, dict) else dict.fromkeys(targets)
    archives = [_archive(name, version, target, **(build or {}) | (own[target] or {})) for target in own]
    signer = {"workflow": WORKFLOW, "ref": "refs/tags/{tag}", "issuer": GITHUB_ISSUER}
    described = {
        "name": name,
        "version": version,
        "tag": f"v{version}",
        "commit": "1" * 40,
        "date": "2026-01-02",
        "development": False,
        "dirty": False,
        "description": "Print a greeting",
        "license": "MIT OR Apache-2.0",
        "repository": "https://github.com/acme/hello",
        "homepage": "https://github.com/acme/hello",
        "url": url.replace("{tag}", f"v{version}"),
        "mirrors": [mirror.replace("{tag}", f"v{version}") for mirror in mirrors],
        "patterns": {"tag": "v{version}", "url": url, "mirrors": mirrors},
        "trust": {"keys": [key.public.pem.decode() for key in keys], "keyless": signer if keyless else None},
        "assets": [asset for asset, _ in archives],
    }
    manifest = Manifest.model_validate(described | fields)
    files = {asset["name"]: data for asset, data in archives}
    files |= {names.MANIFEST: manifest.to_json(), **render_install_files(manifest)}
    return manifest, files | {names.SUMS: format_sums({file: sha256(data) for file, data in files.items()})}


def signatures(sums, keys):
    return {
        names.further_signature(key.public.id) if index else names.SUMS_SIGNATURE: key.sign(sums)
        for index, key in enumerate(keys)
    }
