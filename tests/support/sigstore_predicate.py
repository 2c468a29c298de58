"""Provenance as GitHub makes it from a token's claims. It shares no code with relkit's."""


def github_statement(subjects, claims, server):
    repository = f"{server}/{claims['repository']}"
    path = claims["workflow_ref"].removeprefix(f"{claims['repository']}/").partition("@")[0]
    internal = ("event_name", "repository_id", "repository_owner_id", "runner_environment")
    run = f"{repository}/actions/runs/{claims['run_id']}/attempts/{claims['run_attempt']}"
    definition = {
        "buildType": "https://actions.github.io/buildtypes/workflow/v1",
        "externalParameters": {"workflow": {"ref": claims["ref"], "repository": repository, "path": path}},
        "internalParameters": {"github": {name: claims[name] for name in internal}},
        "resolvedDependencies": [
            {"uri": f"git+{repository}@{claims['ref']}", "digest": {"gitCommit": claims["sha"]}}
        ],
    }
    builder = {"id": f"{server}/{claims['job_workflow_ref']}"}
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": name, "digest": {"sha256": digest}} for name, digest in subjects.items()],
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {
            "buildDefinition": definition,
            "runDetails": {"builder": builder, "metadata": {"invocationId": run}},
        },
    }
