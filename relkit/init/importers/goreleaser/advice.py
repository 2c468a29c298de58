"""What becomes of the settings of GoReleaser's that are not carried over."""

_OWN_JOB = "publish there from a job under [ci.after-promote], which gets the release's version and address"
_OWN_FILE = "make the file with after under [build], and list it under assets"
_SIGNED = "relkit signs SHA256SUMS and attests every file; tell users who check the old signatures"
_IMAGE = "for an image of the programs alone, set [packages.image]; else build it under [ci.after-publish]"
_OWN_FORMULA = "relkit writes the formula itself; see data and test under [build], and [release]"
_VERSION = "relkit's packages have the release's version alone; check that they still upgrade the old ones"


def _below(table: str, keys: str) -> list[str]:
    return [f"{table}.{key}" for key in keys.split()]


# They steer GoReleaser's own run, or ask for what relkit always does.
NO_EFFECT = frozenset(
    [
        *("version", "pro", "dist", "snapshot", "report_sizes", "env_files", "force_token", "retry", "git"),
        *("partial", "gomod.proxy", "gomod.gobinary", "monorepo.dir", "changelog.sort", "changelog.abbrev"),
        *_below("metadata", "mod_timestamp commit_author full_description"),
        *_below("builds", "mod_timestamp no_unique_dist_dir no_main_check"),
        *_below("universal_binaries", "mod_timestamp"),
        *_below("archives", "id rlcp allow_different_binary_count builds_info"),
        *_below("archives.files.info", "owner group mtime"),
        *_below("nfpms", "id mtime"),
        *_below("nfpms.contents.file_info", "mtime"),
        *_below("release", "mode replace_existing_draft replace_existing_artifacts"),
        *_below("release", "use_existing_draft target_commitish"),
        *(
            key
            for table in ("brews", "homebrew_casks", "scoops")
            for key in _below(table, "commit_author commit_msg_template directory folder goarm goamd64 ids")
            + _below(
                table, "binary binaries repository.token tap.token bucket.token repository.git.private_key"
            )
        ),
    ]
)

WHAT_TO_DO = {
    **dict.fromkeys(("aurs", "aur_sources", "nix", "winget", "krews", "chocolateys", "snapcrafts"), _OWN_JOB),
    **dict.fromkeys(
        ("furies", "gemfury", "cloudsmiths", "artifactories", "uploads", "publishers", "mcp"), _OWN_JOB
    ),
    **dict.fromkeys(("announce", "milestones", "after"), "do it in a job under [ci.after-promote]"),
    **dict.fromkeys(("msi", "dmg", "pkgs", "nsis", "app_bundles", "makeselfs", "flatpak", "srpm"), _OWN_FILE),
    **dict.fromkeys(("signs", "binary_signs", "docker_signs"), _SIGNED),
    **dict.fromkeys(("dockers", "dockers_v2", "docker_manifests", "docker_digest", "kos"), _IMAGE),
    **dict.fromkeys(_below("brews", "post_install service custom_block conflicts"), _OWN_FORMULA),
    **dict.fromkeys(_below("nfpms", "epoch release prerelease version_metadata"), _VERSION),
    **dict.fromkeys(
        _below("nfpms", "vendor section priority"), "relkit's packages set this field themselves"
    ),
    **dict.fromkeys(
        _below("nfpms", "deb rpm"), "relkit adds no such fields, and signs SHA256SUMS, not the package"
    ),
    **dict.fromkeys(_below("release", "header footer"), 'put it in the changelog, with notes = "changelog"'),
    **dict.fromkeys(
        ("brews.url_template", "scoops.url_template"), "if it is not GitHub's, set url under [release]"
    ),
    **dict.fromkeys(
        ("gitlab_urls", "gitea_urls", "release.gitlab", "release.gitea"), "set url under [release]"
    ),
    "blobs": "upload from a job under [ci.after-publish], and list the address in mirrors under [release]",
    "npms": "set name under [packages.npm]",
    "notarize": "your macOS programs are unsigned until you set [codesign.macos], with quill or rcodesign",
    "sboms": "relkit writes one SBOM, NAME.cdx.json, so links to the old ones will break",
    "upx": "add upx to after under [build]",
    "nightly": "release prereleases to a channel, with channel under [ci]",
    "release.name_template": "relkit gives a release its title; nothing else changes",
    "release.ids": "relkit publishes every archive and package; take the others out of relkit.toml",
    "archives.files.info.mode": "relkit takes modes from git",
    **dict.fromkeys(_below("gomod", "env mod dir"), "set GOFLAGS or the variables in env under [build]"),
    "builds.command": "relkit runs `go build`; change command under [build]",
    "checksum.extra_files": "relkit lists every file of the release; to ship these, add them to assets",
    "checksum.ids": "relkit lists every file of the release",
}
