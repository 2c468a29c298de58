"""Small workflows and actions, and the pin check run on them."""

from tests.support.commands import relkit

CI = ".github/workflows/ci.yml"
SHA = "3d3c42e5aac5ba805825da76410c181273ba90b1"
DIGEST = "sha256:" + "ab" * 32
NODE_ACTION = "runs:\n  using: node24\n  main: index.js\n"


def job(*lines):
    """The first of the lines is line 4 of the file."""
    return "on: push\njobs:\n  test:\n" + "".join(f"    {line}\n" for line in lines)


def workflow(*uses):
    """The first step is on line 5."""
    return job("steps:", *(f"  - uses: {value}" for value in uses))


def composite(*uses):
    """The first step is on line 4."""
    return "runs:\n  using: composite\n  steps:\n" + "".join(f"    - uses: {value}\n" for value in uses)


def check(folder, *arguments, env=None):
    return relkit("verify", "--workflows", "--format", "json", *arguments, cwd=folder, env=env)


def statuses(outcome):
    return [(result["subject"], result["status"]) for result in outcome.json["results"]]


def only_result(outcome):
    (result,) = outcome.json["results"]
    return result
