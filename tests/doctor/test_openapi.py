"""GitHub's own examples fit relkit's models, and a request that GitHub does not describe is caught."""

import json
from email.message import Message

import pytest

from relkit.model.repository import Repository
from relkit.services.github.api import Api
from relkit.services.github.settings import RepositorySettings
from tests.support.github_openapi import description, operation_of, resolved
from tests.support.server import Request, Response, Server


def test_githubs_examples_of_its_replies_are_understood():
    operations = {
        operation["operationId"]: operation
        for methods in description()["paths"].values()
        for operation in methods.values()
    }

    def example(request):
        if request.method != "GET":
            return Response(204)
        reply = resolved(operations[operation_of(request)]["responses"]["200"])
        first, *_ = reply["content"]["application/json"]["examples"].values()
        return Response(body=resolved(first)["value"])

    with Server(example) as server:
        settings = RepositorySettings(
            Api(Repository(server.url, "acme/hello"), f"{server.url}/api/v3", "token")
        )
        assert settings.profile().default_branch
        (environment,) = settings.environments().values()
        assert environment.has_reviewers
        assert environment.survives_update
        assert settings.ref_rules("release")[0].type == "branch"
        assert settings.secret_names("release")
        assert settings.secret_names(None)
        assert settings.organization_secret_names()
        assert settings.tag_rulesets() == []
        settings.limit_to_selected_refs(environment)
        assert server.requests[-1].json["wait_timer"] == 30
        assert operation_of(server.requests[-1]) == "repos/create-or-update-environment"


@pytest.mark.parametrize(
    ("method", "path", "query", "body"),
    [
        ("GET", "/tag-rules", {}, None),
        ("PATCH", "/rulesets", {}, None),
        ("GET", "/rulesets/first", {}, None),
        ("GET", "/rulesets", {"size": "1"}, None),
        ("GET", "/rulesets", {"per_page": "all"}, None),
        ("POST", "/rulesets", {}, None),
        ("POST", "/rulesets", {}, {"name": "a", "enforcement": "on"}),
        ("POST", "/releases", {}, {"tag_name": "v1", "is_draft": True}),
        ("POST", "/releases/1/assets", {"name": "a"}, None),
    ],
)
def test_a_request_that_is_not_described_is_caught(method, path, query, body):
    headers = Message()
    headers["Content-Type"] = "application/json"
    data = json.dumps(body).encode() if body else b""
    with pytest.raises(AssertionError):
        operation_of(Request(method, f"/api/v3/repos/acme/hello{path}", query, headers, data))
