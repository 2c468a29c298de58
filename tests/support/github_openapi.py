"""Holds requests to GitHub's own OpenAPI description, from the npm package @octokit/openapi."""

import json
import re
from functools import cache

from jsonschema import Draft4Validator

from tests.support import needs

_ROOTS = {"/api/v3": None, "/api/uploads": "https://uploads.github.com"}
# These stand for a path of several segments.
_MAY_HOLD_SLASHES = ("ref", "tag")


@cache
def description():
    path = needs.NODE_MODULES / "@octokit/openapi/generated/api.github.com.json"
    if not path.exists():
        needs.missing("the npm package @octokit/openapi")
    return json.loads(path.read_bytes())


def resolved(node):
    """Follow a $ref, if the node is one."""
    while "$ref" in node:
        keys, node = node["$ref"].split("/")[1:], description()
        for key in keys:
            node = node[key]
    return node


def operations_of(requests):
    """Assert that each request to the API is one that GitHub describes. Returns their operations' ids."""
    return {operation_of(request) for request in requests if request.path.startswith("/api/")}


def operation_of(request):
    """Assert that the path, method, parameters and body are as described. Returns the operation's id."""
    line = f"{request.method} {request.path}"
    root = next(root for root in _ROOTS if request.path.startswith(f"{root}/"))
    operation, in_path = _find(request.method.lower(), request.path.removeprefix(root))
    assert operation, f"GitHub describes no {line}"
    server = operation.get("servers", [{}])[0].get("url")
    assert server == _ROOTS[root], f"{line} went to the wrong host"

    parameters = [resolved(parameter) for parameter in operation.get("parameters", [])]
    for place, given in (("path", in_path), ("query", request.query)):
        described = {parameter["name"]: parameter for parameter in parameters if parameter["in"] == place}
        required = {name for name, parameter in described.items() if parameter.get("required")}
        assert required <= set(given) <= set(described), f"{line} has the {place} parameters {list(given)}"
        for name, text in given.items():
            schema = resolved(described[name]["schema"])
            is_number = schema.get("type") == "integer" and text.isdigit()
            _validate(int(text) if is_number else text, schema, f"{line}: {name}")
    _check_body(request, resolved(operation.get("requestBody", {})), line)
    return operation["operationId"]


def _find(method, path):
    """Where several templates fit, a literal segment wins over a parameter."""
    for pattern, operations in _templates():
        if method in operations and (match := pattern.fullmatch(path)):
            return operations[method], match.groupdict()
    return None, {}


@cache
def _templates():
    def group(match):
        return f"(?P<{match[1]}>{'.+' if match[1] in _MAY_HOLD_SLASHES else '[^/]+'})"

    paths = description()["paths"]
    templates = sorted(
        (path for path in paths if path.startswith("/repos/")), key=lambda path: path.count("{")
    )
    return [(re.compile(re.sub(r"\{(\w+)\}", group, template)), paths[template]) for template in templates]


def _check_body(request, described, line):
    if not request.body:
        assert not described.get("required"), f"{line} lacks its body"
        return
    media_type = request.headers.get_content_type()
    assert media_type in described.get("content", {}), f"{line} takes no {media_type}"
    if media_type == "application/json":
        _validate(request.json, described["content"][media_type]["schema"], line)


def _validate(value, schema, subject):
    problems = [error.message for error in Draft4Validator(_strict(schema)).iter_errors(value)]
    assert not problems, f"{subject}: {problems}"


def _strict(schema):
    """Turn an OpenAPI schema into a JSON Schema that also refuses keys which it does not name."""
    schema = dict(resolved(schema))
    if "properties" in schema:
        schema["properties"] = {name: _strict(inner) for name, inner in schema["properties"].items()}
        schema.setdefault("additionalProperties", False)
    if "items" in schema:
        schema["items"] = _strict(schema["items"])
    for key in ("oneOf", "anyOf"):
        if key in schema:
            schema[key] = [_strict(inner) for inner in schema[key]]
    if schema.get("nullable"):
        return {"anyOf": [schema, {"type": "null"}]}
    return schema
