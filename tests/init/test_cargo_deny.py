"""cargo-deny's policy, carried over."""

import json

import pytest

from tests.support.commands import relkit
from tests.support.scaffolds import config_of, crate, init, left_over, new_project

LOCK = """version = 4
[[package]]
name = "hello"
version = "1.2.0"
dependencies = ["openssl", "fork"]
[[package]]
name = "openssl"
version = "0.10.1"
source = "registry+https://github.com/rust-lang/crates.io-index"
[[package]]
name = "fork"
version = "1.0.0"
source = "git+https://github.com/stranger/fork#1111111111111111111111111111111111111111"
"""
FILES = {"Cargo.toml": crate("hello"), "src/main.rs": "", "Cargo.lock": LOCK}


def imported(tmp_path, policy, more=None, name="deny.toml"):
    root = new_project(tmp_path, FILES | {name: policy} | (more or {}))
    init(root).exits(0)
    return root


def failures(root, check):
    results = relkit("audit", "--offline", "--only", check, "--format", "json", cwd=root).json["results"]
    return [result["subject"] for result in results if result["status"] == "fail"]


def test_a_policy_is_carried_over_with_its_reasons(tmp_path):
    policy = """
[graph]
all-features = true
exclude-dev = true
[advisories]
yanked = "deny"
unmaintained = "workspace"
unsound = "all"
ignore = [
  # We never parse
  # such input.
  "RUSTSEC-2020-0001",
  "RUSTSEC-2020-0002", # No fix yet.
  { id = "RUSTSEC-2020-0003", reason = "Stated" },
  "old@0.1.1",
]
[licenses]
allow = ["MIT", "Apache-2.0 WITH LLVM-exception"]
exceptions = [{ name = "ring", version = "*", allow = ["ISC"] }]
clarify = [{ crate = "webpki:0.22", expression = "ISC" }]
[bans]
multiple-versions = "deny"
wildcards = "warn"
skip = [{ crate = "syn:1", reason = "Slow to move" }]
[sources]
unknown-registry = "deny"
unknown-git = "deny"
required-git-spec = "rev"
allow-org = { github = ["acme"] }
"""
    exceptions = {".cargo/deny.exceptions.toml": 'exceptions = [{ crate = "inferno", allow = ["CDDL-1.0"] }]'}
    root = imported(tmp_path, policy, exceptions, name=".deny.toml")
    usual = "as in .deny.toml"
    assert config_of(root)["audit"] == {
        "fail-notices": ["unsound", "notice"],
        "fail-direct-notices": ["unmaintained"],
        "yanked": "fail",
        "duplicates": "fail",
        "wildcards": "warn",
        "development": "skip",
        "ignore": [
            {"id": "RUSTSEC-2020-0001", "reason": "We never parse such input."},
            {"id": "RUSTSEC-2020-0002", "reason": "No fix yet."},
            {"id": "RUSTSEC-2020-0003", "reason": "Stated"},
            {"check": "yanked", "package": "pkg:cargo/old@0.1.1", "reason": usual},
            {"check": "duplicate", "package": "pkg:cargo/syn@1.*", "reason": "Slow to move"},
        ],
        "licenses": {
            "allow": ["MIT", "Apache-2.0 WITH LLVM-exception"],
            "exceptions": [
                {"package": "pkg:cargo/ring", "reason": usual, "allow": ["ISC"]},
                {
                    "package": "pkg:cargo/inferno",
                    "reason": "as in .cargo/deny.exceptions.toml",
                    "allow": ["CDDL-1.0"],
                },
            ],
            "overrides": [{"package": "pkg:cargo/webpki@0.22.*", "reason": usual, "license": "ISC"}],
            "development": False,
        },
        "sources": {"allow": ["default", "https://github.com/acme"], "git": "commit"},
    }
    assert left_over(root) == ""


@pytest.mark.parametrize(
    ("entry", "is_banned"),
    [
        ('"openssl"', True),
        ('"openssl@0.10.1"', True),
        ('"openssl@0.10.2"', False),
        ('"openssl:0.10"', True),
        ('"openssl:=0.9"', False),
        ('{ name = "openssl", version = "0.*" }', True),
        ('{ crate = "openssl:~0.10.0", use-instead = "rustls" }', True),
    ],
)
def test_a_ban_fails_the_versions_that_it_failed(tmp_path, entry, is_banned):
    assert bool(failures(imported(tmp_path, f"[bans]\ndeny = [{entry}]"), "ban")) == is_banned


def test_a_policy_for_crates_fails_crates_and_no_other_packages(tmp_path):
    package = {"version": "1.0.0", "resolved": "https://other.example/a.tgz"}
    lock = {"lockfileVersion": 3, "packages": {"": {}, "node_modules/a": package}}
    policy = '[sources]\nunknown-git = "deny"\nunknown-registry = "deny"'
    root = imported(tmp_path, policy, {"docs/package-lock.json": json.dumps(lock)})
    assert ["fork" in subject for subject in failures(root, "source")] == [True]


@pytest.mark.parametrize(
    ("policy", "listed"),
    [
        ('[bans]\ndeny = ["openssl:<0.11"]', "bans.deny[0]: relkit takes a version"),
        ('[bans]\ndeny = [{ crate = "openssl", wrappers = ["a"] }]', "bans.deny[0]"),
        ('[bans]\nallow = ["a"]', "bans.allow"),
        ('[bans]\nexternal-default-features = "deny"', "bans.external-default-features"),
        ('[bans.build]\nexecutables = "deny"', "bans.build"),
        ('[graph]\ntargets = ["x86_64-unknown-linux-gnu"]', "graph.targets"),
        ('[advisories]\ndb-urls = ["https://example.com/db"]', "advisories.db-urls"),
        ('[licenses]\nallow = ["Made Up"]', "licenses.allow"),
        ('[sources]\nunknown-git = "deny"', "sources.unknown-registry"),
        ('[sources]\nrequired-git-spec = "tag"', "sources.required-git-spec"),
    ],
)
def test_what_is_not_carried_over_is_listed(tmp_path, policy, listed):
    assert f"deny.toml: {listed}" in left_over(imported(tmp_path, policy))


@pytest.mark.parametrize("policy", ["[bans", "bans = 1", "[bans]\ndeny = [1]", "[licenses]\ninclude-dev = 3"])
def test_a_broken_policy_is_named(tmp_path, policy):
    assert "deny.toml" in init(new_project(tmp_path, FILES | {"deny.toml": policy})).exits(2).stderr
