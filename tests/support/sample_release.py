"""Releases made straight from a manifest. Their programs print "NAME VERSION TARGET"."""

import gzip
import hashlib
import io
import lzma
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
    """Text in place of bytes makes a link. The owner is not root.

    But for xz it is not compressed, so that the bytes do not depend on a library's version.
    """
    out = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(out, "w") as archive:
            for name, data in files.items():
                archive.writestr(zipfile.ZipInfo(name), data)
        return out.getvalue()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.uid, member.gid = 4321, 4321
            if isinstance(data, str):
                member.type, member.linkname = tarfile.SYMTYPE, data
                archive.addfile(member)
            else:
                member.size = len(data)
                if data.startswith(b"#!"):
                    member.mode = 0o755
                archive.addfile(member, io.BytesIO(data))
    if kind == "tar.xz":
        return lzma.compress(out.getvalue(), preset=0)
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=0, mtime=0) as stream:
        stream.write(out.getvalue())
    return packed.getvalue()


def _forms(name, version, target, **build):
    formats = build.pop("format", "zip" if target.startswith("windows") else "tar.gz")
    return [
        _archive(name, version, target, kind, preference=place, **build)
        for place, kind in enumerate([formats] if isinstance(formats, str) else formats)
    ]


def _archive(name, version, target, kind, *, binaries=None, extras=False, padding=0, data=False, **fields):
    os, arch = target.split("-")[:2]
    folder, links, test = fields.pop("folder", None), fields.pop("links", {}), fields.pop("test", None)
    binaries = [binary + ".exe" * (os == "windows") for binary in binaries or [name]]
    program = f'#!/bin/sh\necho "{name} {version} {target}"\nexit\n'.encode() + b"#" * padding
    if data:
        up = "../" * binaries[0].count("/")
        greeting = f'echo "{name} {version} {target} with data $(cat "${{0%/*}}/{up}run time/version")" "$@"'
        program = f"#!/bin/sh\n{greeting}\n".encode()
    extras = extras and kind != "binary"
    man = ["man/hello.1"] if extras else []
    completions = [
        {"shell": shell, "path": f"completions/{file}"} for shell, file in COMPLETIONS.items() if extras
    ]
    files = dict.fromkeys(binaries, program) | links
    files |= {path: path.encode() for path in (*man, *(each["path"] for each in completions), "README.md")}
    if data:
        files["run time/version"] = version.encode()
    contents = {
        "format": kind,
        "folder": folder,
        "binaries": binaries,
        "digests": {path: sha256(program) for path in binaries if path not in links},
        "data": ["run time"] if data else [],
        "links": links,
        "test": test,
        "man": man,
        "completions": completions,
        "other": ["README.md"],
    }
    file_name, body = f"{name}-{target}", program
    if kind != "binary":
        file_name += f".{kind}"
        body = make_archive(kind, {f"{folder}/{path}" if folder else path: files[path] for path in files})
    asset = {"name": file_name, "size": len(body), "sha256": sha256(body), "target": target}
    libc = "static" if os == "linux" else None
    return asset | {"os": os, "arch": arch, "libc": libc, "contents": contents} | fields, body


def sample_release(
    version="1.2.0",
    *,
    name="hello",
    targets=("linux-x64", "linux-arm64", "windows-x64"),
    build=None,
    keys=(KEY,),
    keyless=False,
    root=b"{}\n",
    url="https://github.com/acme/hello/releases/download/{tag}",
    mirrors=(),
    **fields,
):
    """The manifest, and every file but the signatures.

    `targets` may map each target to its own `build`: binaries, links, data, extras, padding, test, format
    (one or several), folder, and any field of an asset. `root` is a keyless release's trusted root.
    """
    own = targets if isinstance(targets, dict) else dict.fromkeys(targets)
    archives = []
    for target in own:
        archives += _forms(name, version, target, **(build or {}) | (own[target] or {}))
    if keyless:
        archives.append(({"name": names.TRUSTED_ROOT, "size": len(root), "sha256": sha256(root)}, root))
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
