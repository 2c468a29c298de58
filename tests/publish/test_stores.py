"""The seam between channels and stores, and what a later relkit may have written."""

import json
import sys
from typing import ClassVar

import pytest

from relkit.model.manifest import Manifest
from relkit.publish import moves
from relkit.publish.stores.store import Store
from relkit.system.errors import CheckError, IncompleteError, UsageError
from tests.support.commands import run


@pytest.fixture
def registry(monkeypatch):
    """A further store, which like PyPI takes only `latest` and never gives a version back."""

    class Registry(Store):
        name = "registry"
        has_token = True
        versions: ClassVar = []

        @classmethod
        def of(cls, _context):
            return cls()

        def require_access(self, channel, *, is_revert):
            if not self.has_token:
                raise UsageError("set REGISTRY_TOKEN")

        def shows(self, goal):
            return "latest" not in goal.channels or str(goal.state.version_of("latest")) in self.versions

        def point(self, goal):
            self.versions.append(str(goal.state.version_of("latest")))

        def steps_left(self, goal, withdrawn):
            return [f"yank {withdrawn} from the registry"]

    monkeypatch.setattr(moves, "STORES", (*moves.STORES, Registry))
    return Registry


@pytest.mark.parametrize("world", ["plain", "tapped"])
def test_a_store_that_cannot_go_back_follows_promotions_and_names_the_step_left(world, registry, request):
    world = request.getfixturevalue(world)
    for version in ("1.0.0", "1.1.0", "1.1.0"):
        world.promote(version, "latest")
    for _ in range(2):
        said = world.relkit("revert", "--reason", "bad").exits(0).stdout
        assert "Left to do: yank 1.1.0 from the registry" in said
    assert registry.versions == ["1.0.0", "1.1.0"]


def test_a_store_without_its_secret_stops_publish_before_anything_is_public(tapped, registry):
    registry.has_token = False
    assert "set REGISTRY_TOKEN" in tapped.publish("1.0.0").exits(2).stderr
    assert (tapped.writes(), tapped.commits()) == ([], [])


def test_a_store_that_never_shows_the_move_is_no_success(tapped, registry):
    registry.point = lambda _self, _goal: None
    assert "keeps changing back" in tapped.publish("1.0.0").exits(3).stderr


def test_a_store_that_refuses_a_promotion_keeps_it_from_being_recorded(tapped, registry):
    def refuse(_self, _goal, *, dry_run):
        raise CheckError("the registry holds other bytes")

    registry.require_attainable = refuse
    tapped.host("1.0.0")
    assert "other bytes" in tapped.relkit("promote", "1.0.0", "--to", "latest").exits(1).stderr
    assert tapped.commits() == []


def test_a_store_that_is_down_does_not_hold_up_a_withdrawal(tapped, registry, monkeypatch):
    def fail(_self, _goal):
        raise IncompleteError("the registry is down")

    for version in ("1.0.0", "1.1.0"):
        tapped.promote(version, "latest")
    registry.shows = fail
    monkeypatch.setattr(moves, "STORES", tuple(reversed(moves.STORES)))
    assert "the registry is down" in tapped.relkit("revert", "--reason", "bad").exits(3).stderr
    assert tapped.github.latest.tag_name == "v1.0.0"


def test_the_lists_of_hosts_and_stores_import_nothing_slow():
    script = "import sys, relkit.hosts, relkit.publish.stores; print(*sys.modules)"
    imported = set(run(sys.executable, "-c", script).exits(0).stdout.split())
    assert not imported & {"cryptography", "sigstore", "httpx", "jinja2", "markdown_it", "relkit.verify"}


def test_unknown_actions_and_stores_survive_a_rewrite_and_decide_nothing(tapped):
    tapped.promote("1.0.0", "beta")
    state = tapped.state()
    later = [
        {"action": "approve", "channel": "beta", "version": "1.0.5"},
        {"action": "audit", "version": [1]},
    ]
    state["history"] += later
    state["channels"]["beta"]["packages"].append("winget")
    tapped.push({"hello/channels.json": json.dumps(state)})
    tapped.host("1.1.0")
    warning = tapped.relkit("promote", "1.1.0", "--to", "beta").exits(0).stderr
    assert "lists winget for beta, which this relkit cannot move" in warning
    tapped.relkit("revert", "--channel", "beta", "--reason", "bad").exits(0)
    assert tapped.pointers() == {"beta": "1.0.0"}
    assert tapped.state()["history"][1:3] == later
    assert tapped.state()["channels"]["beta"]["packages"] == ["homebrew", "scoop", "winget"]
    assert "approve" in tapped.relkit("channels").exits(0).stdout
    assert tapped.relkit("channels", "--format", "json").exits(0).json == tapped.state()


def test_a_revert_is_not_taken_for_a_repeat_once_an_unknown_action_has_moved_the_channel(tapped):
    for version in ("1.0.0", "1.1.0"):
        tapped.promote(version, "beta")
    revert = ["revert", "--channel", "beta", "--reason", "bad"]
    tapped.relkit(*revert).exits(0)
    tapped.promote("1.2.0", "beta")
    state = tapped.state()
    state["history"][-1]["action"] = "hotfix"
    tapped.push({"hello/channels.json": json.dumps(state)})
    assert "Withdrew 1.2.0" in tapped.relkit(*revert).exits(0).stdout


@pytest.mark.parametrize(
    "command", [["channels"], ["promote", "1.0.0", "--to", "latest"], ["revert", "--reason", "bad"]]
)
def test_a_later_schema_of_the_state_asks_for_an_upgrade(tapped, command):
    tapped.host("1.0.0")
    tapped.push({"hello/channels.json": json.dumps({"schema": 2, "channels": "of another shape"})})
    assert "upgrade relkit" in tapped.relkit(*command).exits(3).stderr
    assert (len(tapped.commits()), tapped.writes()) == (1, [])


def test_a_later_schema_of_the_release_asks_for_an_upgrade(tapped, monkeypatch):
    folder = tapped.build("1.0.0")
    monkeypatch.setattr("relkit.model.manifest.SCHEMA", 0)
    assert "upgrade relkit" in tapped.relkit("publish", folder).exits(3).stderr
    tapped.host("1.0.0")
    assert "upgrade relkit" in tapped.relkit("promote", "1.0.0", "--to", "latest").exits(3).stderr
    assert (tapped.commits(), tapped.writes()) == ([], [])


def test_no_formula_is_written_without_an_archive_that_this_relkit_does_not_know(tapped, monkeypatch):
    tapped.promote("1.0.0", "latest")
    tapped.promote("1.1.0", "latest")
    monkeypatch.setattr(Manifest, "unknown_archives", property(lambda manifest: manifest.assets[:1]))
    for command in (["promote", "1.1.0", "--to", "beta", "--dry-run"], ["revert", "--reason", "bad"]):
        assert "upgrade relkit" in tapped.relkit(*command).exits(3).stderr
    assert len(tapped.commits()) == 2
